"""State, effects and transforms."""

from ...functions.state import assign, assign_add, assign_sub, depend, stop_gradient
from ...transforms.grad import grad, value_and_grad
