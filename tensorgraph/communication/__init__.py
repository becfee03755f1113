"""Training across processes."""
