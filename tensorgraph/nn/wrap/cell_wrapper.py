"""Cells that add a loss, a gradient or a training step to a network. None renames its Parameters."""

from collections.abc import Callable, Sequence
from typing import Any

from ...context import ParallelMode, get_auto_parallel_context
from ...frontend import tree
from ...frontend.functional.grad import GradOperation, value_and_grad
from ...frontend.tensor.parameter import Parameter, ParameterTuple, by_name
from ...frontend.tensor.promotion import FLOAT32, in_dtype
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.arguments import flag
from ...operators.assignment import assign
from ..cell import Cell
from ..grad import ForwardValueAndGrad as ForwardValueAndGrad
from ..layer.basic import Identity
from ..offered import Offered
from ..precision import cast_floats
from .grad_reducer import DistributedGradReducer, broadcast_parameters

__all__ = ["ParameterUpdate", "TrainOneStepCell", "WithEvalCell", "WithGradCell", "WithLossCell"]

Network = Callable[..., Any]


class WithLossCell(Cell):
    """Maps (data, label) to loss_fn(backbone(data), label). Of more inputs, the last is the label."""

    def __init__(self, backbone: Network, loss_fn: Network) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone
        self._loss_fn = loss_fn

    def construct(self, data: Any, label: Any, *others: Any) -> Any:
        """Return the loss."""
        *inputs, label = data, label, *others
        return self._loss_fn(self._backbone(*inputs), label)

    @property
    def backbone_network(self) -> Network:
        """The network without its loss."""
        return self._backbone


class WithEvalCell(Cell):
    """Maps (data, label) to (loss, outputs, label), which the metrics take. Of more inputs, the last is the label."""

    def __init__(self, network: Network, loss_fn: Network, add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self._network = network
        self._loss_fn = loss_fn
        self.add_cast_fp32 = flag(add_cast_fp32, "add_cast_fp32")

    def construct(self, data: Any, label: Any, *others: Any) -> tuple[Any, Any, Any]:
        """Return the loss, the outputs and the label."""
        *inputs, label = data, label, *others
        outputs = self._network(*inputs)
        if self.add_cast_fp32:
            outputs, label = cast_floats((outputs, label), FLOAT32)
        return self._loss_fn(outputs, label), outputs, label


class WithGradCell(Cell):
    """Returns the gradients of a network's trainable Parameters. It puts the network in training mode."""

    def __init__(self, network: Cell, loss_fn: Network | None = None, sens: Any = None) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.loss_fn = loss_fn
        self.weights = ParameterTuple(network.trainable_params())
        self.sens = sens
        self.network_with_loss = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.network_with_loss.set_train()

    def construct(self, *inputs: Any) -> Any:
        """Return the gradients."""
        return loss_and_gradients(self.network_with_loss, self.weights, inputs, self.sens)[1]


def loss_and_gradients(network: Network, weights: Sequence[Parameter], inputs: Sequence[Any], sens: Any) -> Any:
    """Run a network once. Return its output, and the weights' gradients if that of the output is `sens` or ones."""
    if sens is None:
        return value_and_grad(network, None, weights)(*inputs)

    def scaled(*arguments: Any) -> tuple[Any, Any]:
        loss = network(*arguments)
        outputs = [leaf for leaf in tree.flatten(loss)[0] if isinstance(leaf, Tensor)]
        factors = tree.flatten(sens)[0] if tree.is_container(sens) else [sens] * len(outputs)
        return [x * in_dtype(factor, dtype_of(x)) for x, factor in zip(outputs, factors, strict=True)], loss

    (_, loss), gradients = value_and_grad(scaled, None, weights, has_aux=True)(*inputs)
    return loss, gradients


class TrainOneStepCell(Cell):
    """Runs a network that returns a loss, and lets an optimizer apply the gradients, which `sens` multiplies.

    If it is made in the parallel mode DATA_PARALLEL, it reduces the gradients over the ranks first.
    """

    weights_name = Offered(lambda cell: [weight.name for weight in cell.weights])

    def __init__(self, network: Network, optimizer: Any, sens: Any = None, return_grad: bool = False) -> None:
        super().__init__(auto_prefix=False)
        if isinstance(sens, int | float) and sens == 0:
            raise ValueError(f"{self.cls_name}: sens must not be 0")
        if not callable(optimizer) or not hasattr(optimizer, "parameters"):
            raise TypeError(f"{self.cls_name}: optimizer must be an Optimizer, not {type(optimizer).__name__}")
        self.network = network.set_grad() if isinstance(network, Cell) else network
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.sens = 1.0 if sens is None else sens
        self.return_grad = flag(return_grad, "return_grad")
        self.parallel_mode = get_auto_parallel_context("parallel_mode")
        self.reducer_flag = self.parallel_mode == ParallelMode.DATA_PARALLEL
        self.grad_reducer: Network = DistributedGradReducer(self.weights) if self.reducer_flag else Identity()
        if self.reducer_flag and get_auto_parallel_context("parameter_broadcast"):
            broadcast_parameters([*self.get_parameters(), *self.weights])
        # Subclasses that were written for MindSpore use these.
        self.grad = GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = GradOperation(get_by_list=True)
        self.sense_flag = sens is not None
        self.mean, self.degree = map(get_auto_parallel_context, ("gradients_mean", "device_num"))

    def construct(self, *inputs: Any) -> Any:
        """Take a step. Return the loss from before it, and with `return_grad` also the gradients by name."""
        sens = None if type(self.sens) is float and self.sens == 1 else self.sens
        loss, gradients = loss_and_gradients(self.network, self.weights, inputs, sens)
        gradients = self.grad_reducer(gradients)
        self.optimizer(gradients)
        return (loss, _by_name(self.weights, gradients)) if self.return_grad else loss


def _by_name(weights: Sequence[Parameter], gradients: Sequence[Tensor]) -> dict[str, Tensor]:
    return dict(by_name((weight.name, gradient) for weight, gradient in zip(weights, gradients, strict=True)))


class ParameterUpdate(Cell):
    """Writes its input into a Parameter."""

    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(param, Parameter):
            raise TypeError(f"ParameterUpdate: param must be a Parameter, not {type(param).__name__}")
        self._param = param

    def construct(self, x: Tensor) -> Tensor:
        """Write the value, and return it."""
        assign(self._param, x)
        return x
