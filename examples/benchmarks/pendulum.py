"""A damped pendulum under the classical Runge-Kutta method. `library` is tensorgraph's `ops` or `jax.numpy`."""

STEPS, STEP_SECONDS, DAMPING = 2000, 0.005, 0.1
START = 1.0, 0.0  # The angle and its speed.


def slope(library, state):
    angle, speed = state[0], state[1]
    return library.stack([speed, -library.sin(angle) - DAMPING * speed])


def advanced(library, state):
    """Return the state one step later."""
    k1 = slope(library, state)
    k2 = slope(library, state + STEP_SECONDS / 2 * k1)
    k3 = slope(library, state + STEP_SECONDS / 2 * k2)
    k4 = slope(library, state + STEP_SECONDS * k3)
    return state + STEP_SECONDS / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
