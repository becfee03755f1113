"""The functions of `ops`, by topic. Each module only lists names; `functions` has the code."""
