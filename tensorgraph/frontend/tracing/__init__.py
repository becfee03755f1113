"""Turning a running function into a graph, and noting the Python state that it depends on."""
