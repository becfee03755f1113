"""Compiling a function's traces, and finding the one that fits each call."""
