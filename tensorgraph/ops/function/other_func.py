"""State, effects and transforms."""

from ...frontend.functional.grad import get_grad, grad, value_and_grad
from ...frontend.functional.jacobians import derivative, jacfwd, jacrev, jet, jvp, vjp
from ...frontend.functional.vmap import vmap
from ..operations.other_ops import Partial as _Partial
from ..operations.other_ops import Print as _Print
from ..structures import *
from ._from_table import assign, assign_add, assign_sub, depend, stop_gradient

partial = _Partial()
print = print_ = _Print()
