"""Bounding boxes, as classes."""

__all__: list[str] = []
