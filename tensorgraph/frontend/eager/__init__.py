"""Eager mode, whose unit of work is an operator (internal)."""
