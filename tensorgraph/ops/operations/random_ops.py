"""Random sampling, as classes."""

__all__: list[str] = []
