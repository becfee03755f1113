"""Loading machine code and running it on all cores, and the memory that it works in."""
