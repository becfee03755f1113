"""Print the time of a first call for each operation of an unrolled loop, at growing lengths."""

import time

import tensorgraph as tg
from tensorgraph import ops

# Each takes a state and a turn's input, and has this many operations.
TURNS = {
    "elementwise": (lambda state, x: ops.sin(state) * state + x, 3),
    "recurrent": (lambda state, x: ops.tanh(state @ x + x), 3),
    "normalizing": (lambda state, x: (state - state.sum(1, keepdims=True)).T * x, 4),
}


def first_call_seconds(turn, count):
    def unrolled(state, x):
        for _ in range(count):
            state = turn(state, x)
        return state

    x, start = ops.ones((16, 16)), time.perf_counter()
    tg.jit(unrolled)(x, x)
    return time.perf_counter() - start


for name, (turn, operations) in TURNS.items():
    first_call_seconds(turn, 1000 // operations)  # Fills the kernel cache, whose cost does not grow.
    costs = {size: first_call_seconds(turn, size // operations) / size for size in (1000, 7000, 50_000)}
    print(f"{name}: " + ", ".join(f"{1e6 * cost:.0f} µs at {size:,}" for size, cost in costs.items()))
