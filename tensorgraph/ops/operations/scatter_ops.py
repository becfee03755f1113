"""Picking and placing elements by index, as classes."""

__all__: list[str] = []
