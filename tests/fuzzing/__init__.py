"""Differential testing of the compiler. `make fuzz` runs it long."""
