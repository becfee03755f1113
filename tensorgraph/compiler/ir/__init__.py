"""The intermediate representation: nodes, graphs, the table of primitives, and their meaning in NumPy."""
