"""Random sequences of calls, in which graph mode must give eager mode's answer after every call.

A sequence is the source of a generator, `program`, that defines a function and yields after each call of it. Sequences
use the public API alone, and drawing one runs no operator, so no change to tensorgraph alters a seed's program.
"""
