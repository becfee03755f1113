"""The optimizers' formulas."""
