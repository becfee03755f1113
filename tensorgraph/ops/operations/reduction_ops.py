"""Reductions, running totals and sorting, as classes."""

__all__: list[str] = []
