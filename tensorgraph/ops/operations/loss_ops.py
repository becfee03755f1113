"""Losses, as classes."""

__all__: list[str] = []
