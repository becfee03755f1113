"""Graphs from graphs: gradients, forward mode and batching, and the primitives built on them."""
