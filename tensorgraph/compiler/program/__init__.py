"""The compiler's result, a Program: `build` makes one from a graph, and `program` runs it."""
