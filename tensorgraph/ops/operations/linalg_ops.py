"""Products and decompositions of matrices, as classes."""

__all__: list[str] = []
