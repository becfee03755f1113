"""Two systems under the classical Runge-Kutta method. `library` is tensorgraph's `ops` or `jax.numpy`."""

import numpy as np

STEPS, STEP_SECONDS, DAMPING = 2000, 0.005, 0.1
_RANDOM = np.random.default_rng(0)
COUPLING = _RANDOM.standard_normal((8, 8), np.float32) / 3
# A recurrent network in continuous time, on tiny tensors; and a pendulum, whose state is an angle and its speed.
STARTS = {"runge_kutta": _RANDOM.standard_normal((4, 8), np.float32), "pendulum": np.array([1, 0], np.float32)}


def advanced(library, state, coupling):
    """Return the state one step later."""

    def slope(state):
        if state.ndim == 2:
            return library.tanh(state @ coupling) - state
        angle, speed = state[0], state[1]
        return library.stack([speed, -library.sin(angle) - DAMPING * speed])

    k1 = slope(state)
    k2 = slope(state + STEP_SECONDS / 2 * k1)
    k3 = slope(state + STEP_SECONDS / 2 * k2)
    k4 = slope(state + STEP_SECONDS * k3)
    return state + STEP_SECONDS / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
