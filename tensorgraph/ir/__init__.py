"""Graphs: nodes, the table of primitives, the NumPy interpreter and printing (internal)."""
