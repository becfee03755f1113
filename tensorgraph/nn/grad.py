"""Cells that differentiate another."""

from collections.abc import Callable
from typing import Any

from ..frontend.functional.grad import GradOperation, Weights
from ..frontend.functional.jacobians import jvp, value_and_product
from .cell import Cell

__all__ = ["ForwardValueAndGrad", "Jvp", "Vjp"]


class _Around(Cell):
    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        if not callable(fn):
            raise TypeError(f"{type(self).__name__}: expected a Cell or a function, not {type(fn).__name__}")
        self.fn = fn


class Jvp(_Around):
    """Takes a function's inputs and then `v`, and returns its output and the Jacobian times `v`."""

    def construct(self, *args: Any) -> Any:
        """Differentiate in forward mode."""
        return jvp(self.fn, args[:-1], args[-1])


class Vjp(_Around):
    """Takes a function's inputs and then `v`, and returns its output and `v` times the Jacobian."""

    def construct(self, *args: Any) -> Any:
        """Differentiate in reverse mode."""
        return value_and_product(self.fn, args[:-1], args[-1])


class ForwardValueAndGrad(Cell):
    """Returns a network's output, and the gradients that `GradOperation` gives with these settings."""

    def __init__(
        self,
        network: Callable[..., Any],
        weights: Weights = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        if not callable(network):
            raise TypeError(f"ForwardValueAndGrad: expected a Cell or a function, not {type(network).__name__}")
        if get_by_list is True and weights is None:
            raise TypeError("ForwardValueAndGrad: get_by_list=True needs weights")
        self.network = network
        self.weights = weights
        self.grad = GradOperation(get_all, get_by_list, sens_param)

    def construct(self, *inputs: Any) -> Any:
        """Run the network once, and its backward pass."""
        return self.grad._function(self.network, self.weights, with_value=True)(*inputs)
