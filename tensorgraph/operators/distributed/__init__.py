"""Operators that several processes run together."""
