"""Mixed precision: running layers in float16 or bfloat16, and scaling the loss so that their gradients survive."""

import abc
import functools
import math
from typing import Any

from . import nn, ops
from .dtype import _to_numpy, bfloat16, float16, float32, int32
from .frontend.tensor.parameter import Parameter
from .frontend.tensor.promotion import as_tensor
from .frontend.tensor.tensor import Tensor
from .frontend.tracked import Tracked
from .nn.precision import cast_floats
from .nn.wrap.loss_scale import all_finite, times
from .operators.arguments import above_zero, flag, one_of, positive, within
from .operators.assignment import assign

# fmt: off
__all__ = [
    "DynamicLossScaleManager", "DynamicLossScaler", "FixedLossScaleManager", "LossScaleManager", "LossScaler",
    "StaticLossScaler", "all_finite", "auto_mixed_precision", "build_train_network", "custom_mixed_precision",
    "get_black_list", "get_white_list",
]
# fmt: on

_LEVELS = ("O0", "O1", "O2", "O3", "auto")
_NARROW_FLOATS = (float16, bfloat16)
_MOST_OVERFLOWS = 1000


def _scale(value: float, name: str) -> float:
    return within(value, name, 1, math.inf, "[)")


class LossScaler(Tracked, abc.ABC):
    """The base of the scalers for a training step that is written as a function."""

    @abc.abstractmethod
    def scale(self, inputs: Any) -> Any:
        """Multiply a tensor, or several, by the scale."""

    @abc.abstractmethod
    def unscale(self, inputs: Any) -> Any:
        """Divide a tensor, or several, by the scale."""

    @abc.abstractmethod
    def adjust(self, grads_finite: Tensor) -> bool:
        """Update the scale after a step."""


class _ParameterScaler(LossScaler):
    def __init__(self, scale_value: float) -> None:
        self.scale_value = Parameter(Tensor(_scale(scale_value, "scale_value"), float32), "scale_value")

    def scale(self, inputs: Any) -> Any:
        return times(inputs, self.scale_value)

    def unscale(self, inputs: Any) -> Any:
        return times(inputs, 1 / self.scale_value)


class StaticLossScaler(_ParameterScaler):
    """A scale that stays as it is."""

    def adjust(self, grads_finite: Tensor) -> bool:
        """Return False, for no change."""
        return False


class DynamicLossScaler(_ParameterScaler):
    """A scale that shrinks by a factor at an overflow, down to 1, and grows after a window without any."""

    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = positive(scale_factor, "scale_factor")
        self.scale_window = positive(scale_window, "scale_window")
        self.counter = Parameter(Tensor(0, int32), "counter")

    def adjust(self, grads_finite: Tensor) -> bool:
        """Update the scale after a step, and return True."""
        is_finite, scale, count = as_tensor(grads_finite), self.scale_value, self.counter + 1
        larger, smaller = scale * self.scale_factor, ops.maximum(scale / self.scale_factor, 1)
        grown = ops.select((count == self.scale_window) & larger.isfinite(), larger, scale)
        assign(scale, ops.select(is_finite, grown, smaller))
        assign(self.counter, ops.select(is_finite, count % self.scale_window, 0))
        return True


class LossScaleManager(Tracked):
    """The base of the loss scales that `build_train_network` and `Model` take."""

    def get_loss_scale(self) -> float:
        """Return the scale."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_loss_scale")

    def update_loss_scale(self, overflow: Any) -> None:
        """Note whether a step overflowed."""

    def get_update_cell(self) -> nn.Cell | None:
        """Return the Cell that updates the scale within a step; or None, if no step is ever skipped."""
        return None


class FixedLossScaleManager(LossScaleManager):
    """A scale that stays as it is. Without `drop_overflow_update`, give the optimizer the same `loss_scale`."""

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        self._loss_scale = _scale(loss_scale, "loss_scale")
        self._drop_overflow_update = flag(drop_overflow_update, "drop_overflow_update")

    def get_loss_scale(self) -> float:
        """Return the scale."""
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        """Tell whether a step that overflows is skipped."""
        return self._drop_overflow_update

    def get_update_cell(self) -> nn.Cell | None:
        """Return a Cell that holds the scale; or None, if no step is ever skipped."""
        return nn.FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    """A scale that shrinks by a factor at an overflow, down to 1, and grows after a window without any."""

    def __init__(self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000) -> None:
        self.loss_scale = _scale(init_loss_scale, "init_loss_scale")
        self.scale_factor = above_zero(scale_factor, "scale_factor")
        self.scale_window = positive(scale_window, "scale_window")
        self._good_steps = self._bad_steps = 0

    def get_loss_scale(self) -> float:
        """Return the scale."""
        return self.loss_scale

    def update_loss_scale(self, overflow: Any) -> None:
        """Update the scale after a step. Over 1000 overflows in a row are an error."""
        self._good_steps, self._bad_steps = (0, self._bad_steps + 1) if overflow else (self._good_steps + 1, 0)
        if self._bad_steps:
            self.loss_scale = max(self.loss_scale / self.scale_factor, 1)
        elif self._good_steps % self.scale_window == 0:
            self.loss_scale *= self.scale_factor
        if self._bad_steps > _MOST_OVERFLOWS:
            raise RuntimeError(f"DynamicLossScaleManager: the gradients overflowed {self._bad_steps} times in a row")

    def get_drop_overflow_update(self) -> bool:
        """Return True, since a step that overflows is skipped."""
        return True

    def get_update_cell(self) -> nn.Cell:
        """Return a Cell that updates the scale in the same way."""
        return nn.DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)


def get_white_list() -> list[type]:
    """Return the layers that level O1 runs in the narrow dtype."""
    from .mint import nn as mint  # It is imported on first use.

    convolutions = [nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose]
    of_mint = [mint.Conv1d, mint.Conv2d, mint.Conv3d, mint.ConvTranspose2d, mint.Linear]
    return [*convolutions, nn.Dense, nn.LSTMCell, nn.RNNCell, nn.GRUCell, *of_mint]


def get_black_list() -> list[type]:
    """Return the layers that level O2 keeps in float32."""
    from .mint import nn as mint

    names = "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "LayerNorm", "SyncBatchNorm"
    return [getattr(home, name) for home in (nn, mint) for name in names]


def _cast_output(dtype: Any, cell: nn.Cell, inputs: Any, output: Any) -> Any:
    return cast_floats(output, _to_numpy(dtype))


def _run_in(cell: nn.Cell, inside: Any, outside: Any) -> None:
    cell.to_float(inside).register_forward_hook(functools.partial(_cast_output, outside))


def _check_convertible(network: Any, dtype: Any) -> None:
    if not isinstance(network, nn.Cell):
        raise TypeError(f"mixed precision needs a Cell, not {type(network).__name__}")
    if dtype not in _NARROW_FLOATS:
        raise ValueError(f"mixed precision supports only the dtypes float16 and bfloat16, not {dtype}")


def custom_mixed_precision(
    network: nn.Cell,
    *,
    white_list: list[type] | None = None,
    black_list: list[type] | None = None,
    dtype: Any = float16,
) -> nn.Cell:
    """Make a network run only the layers of `white_list` in `dtype`, or all but those of `black_list`. Return it."""
    _check_convertible(network, dtype)
    if (white_list is None) == (black_list is None):
        raise ValueError("custom_mixed_precision: give either white_list or black_list")
    kinds = black_list if white_list is None else white_list
    if not isinstance(kinds, list) or not all(isinstance(kind, type) and issubclass(kind, nn.Cell) for kind in kinds):
        raise TypeError(f"custom_mixed_precision: expected a list of Cell classes, not {kinds!r}")
    if white_list is None:
        network.to_float(dtype)
    for _, cell in list(network.cells_and_names()):
        if isinstance(cell, tuple(kinds)):
            _run_in(cell, *((float32, dtype) if white_list is None else (dtype, float32)))
    if white_list is None:
        network.register_forward_hook(functools.partial(_cast_output, float32))
    return network


def auto_mixed_precision(network: nn.Cell, amp_level: str = "O0", dtype: Any = float16) -> nn.Cell:
    """Make a network use `dtype` inside and return float32, and return it. Its Parameters stay as they are.

    O0 changes nothing; O1 and "auto" convert the white list, O2 all but the black list, and O3 everything.
    """
    _check_convertible(network, dtype)
    if one_of(amp_level, "amp_level", *_LEVELS) == "O0":
        return network
    if amp_level in ("O1", "auto"):
        return custom_mixed_precision(network, white_list=get_white_list(), dtype=dtype)
    return custom_mixed_precision(network, black_list=get_black_list() if amp_level == "O2" else [], dtype=dtype)


def build_train_network(
    network: nn.Cell,
    optimizer: nn.Optimizer,
    loss_fn: nn.Cell | None = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: Any,
) -> nn.Cell:
    """Return a training step in mixed precision. Level O2 also scales the loss dynamically.

    The keywords cast_model_type, keep_batchnorm_fp32 and loss_scale_manager override what the level implies.
    """
    one_of(level, "level", *_LEVELS)
    one_of(boost_level, "boost_level", "O0")
    for name in kwargs.keys() - {"cast_model_type", "keep_batchnorm_fp32", "loss_scale_manager"}:
        raise ValueError(f"build_train_network does not support the option {name!r}")
    dtype = kwargs.get("cast_model_type", float16 if level in ("O2", "O3") else float32)
    keeps_norms = flag(kwargs.get("keep_batchnorm_fp32", level == "O2"), "keep_batchnorm_fp32")
    manager = kwargs.get("loss_scale_manager", DynamicLossScaleManager() if level == "O2" else None)
    if dtype not in (*_NARROW_FLOATS, float32):
        raise TypeError(f"build_train_network: cast_model_type must be float16, bfloat16 or float32, not {dtype}")
    if not isinstance(manager, LossScaleManager | None):
        raise TypeError(f"build_train_network: loss_scale_manager must be a LossScaleManager, not {manager!r}")
    if dtype in _NARROW_FLOATS:
        auto_mixed_precision(network, "O2" if keeps_norms else "O3", dtype)
    elif level in ("O1", "auto"):
        auto_mixed_precision(network, level)
    if loss_fn is not None:
        network = nn.WithLossCell(network, loss_fn)
    if manager is not None and (update := manager.get_update_cell()) is not None:
        return nn.TrainOneStepWithLossScaleCell(network, optimizer, update).set_train()
    return nn.TrainOneStepCell(network, optimizer, None if manager is None else manager.get_loss_scale()).set_train()
