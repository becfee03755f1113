"""From a graph to launches.

`plan` has the passes in running order. Its `optimize` runs `simplify` and `long_rows`, and its `make_plan` runs `cut`,
`layout`, `fuse`, `lower` and `memory`. Between those two, `program.build` deals with any host calls, through `checks`
or `partition`. Before them all, `hoist` takes out the work on steady inputs.
"""
