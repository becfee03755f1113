"""Loops, printing, hooks and calls of Python, as classes."""

__all__: list[str] = []
