"""The routines whose operands come a block at a time, from loop nests that fill scratch memory."""
