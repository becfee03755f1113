"""Resizing and cropping images, as classes."""

__all__: list[str] = []
