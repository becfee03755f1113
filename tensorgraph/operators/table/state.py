"""Writing to Parameters, and stopping gradients."""

from .. import assignment
from .row import Row

ROWS = (
    Row(assignment.assign, ops="assign", classes="Assign"),
    Row(assignment.assign_add, ops="assign_add", classes="AssignAdd"),
    Row(assignment.assign_sub, ops="assign_sub", classes="AssignSub"),
    Row(assignment.depend, ops="depend", classes="Depend"),
    Row(assignment.stop_gradient, ops="stop_gradient", classes="StopGradient"),
)
