"""Graphs made from graphs: gradients, batches and loops. They know nodes, and no operator (internal)."""
