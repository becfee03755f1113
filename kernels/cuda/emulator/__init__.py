"""A GPU in NumPy: it stands in for the driver and cuBLAS, and interprets the source that a card would get."""
