"""Elementwise functions, reductions, running totals and sorting."""
