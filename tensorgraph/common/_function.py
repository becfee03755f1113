"""Functions with a gradient of their own, in torch's style (internal)."""

from typing import Any

from ..errors import calls_for_user
from ..frontend.functional.backward import with_bprop
from ..frontend.functional.grad import tensors_in, with_tensors
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import Tensor
from ..operators.assignment import stop_gradient


class _Function:
    """Define the static methods `forward(ctx, ...)` and `backward(ctx, *grad_outputs)`, and call `apply`.

    `backward` returns a gradient or None for each argument of `forward`. An instance is the `ctx` of one call.
    """

    saved_tensors: tuple[Tensor, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Any:
        """Compute the result."""
        raise NotImplementedError(f"{type(ctx).__name__} does not define forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Compute the gradients of the arguments from those of the results."""
        raise NotImplementedError(f"{type(ctx).__name__} does not define backward")

    def save_for_backward(self, *tensors: Tensor) -> None:
        """Keep tensors as `saved_tensors`."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *results: Tensor) -> None:
        """Let some results pass no gradient."""
        self.non_differentiable = results

    @classmethod
    @calls_for_user
    def apply(cls, *args: Any) -> Any:
        """Call `forward`, so that `backward` gives its gradient."""
        ctx = cls()
        is_differentiating = bool(state.recording and state.recording.is_differentiating and not state.stops_gradients)
        ctx.needs_input_grad = tuple(is_differentiating and isinstance(arg, Tensor) for arg in args)
        result = cls.forward(ctx, *args)
        if not is_differentiating:
            return result

        def bprop(*given: Any) -> Any:
            return cls.backward(ctx, *given[-1]) if isinstance(result, tuple) else cls.backward(ctx, given[-1])

        followed = tensors_in(with_bprop(f"{cls.__name__}.backward", lambda *_: result, bprop, args))
        stopped = set(map(id, ctx.non_differentiable))
        pairs = zip(tensors_in(result), followed, strict=True)
        return with_tensors(result, [stop_gradient(new) if id(old) in stopped else new for old, new in pairs])
