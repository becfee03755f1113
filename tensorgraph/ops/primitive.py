"""The base of the operator classes."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

from ..errors import operator_error
from ..frontend.tracked import Tracked

__all__ = ["Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "constexpr", "prim_attr_register"]


class Primitive(Tracked):
    """An operator with its settings. A subclass of your own runs its `__call__`, `infer_value` or `vm_impl`."""

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _notes: dict[str, Any]  # Added attributes whose names would hide a method.
    _name: str | None = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Keep the constructor's arguments, so that changing a setting can run its checks again."""
        self = super().__new__(cls)
        self._arguments, self._notes = (args, kwargs), {}
        return self

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not isinstance(name, str):
            raise operator_error(TypeError, f"takes no setting but its name, which must be a str, not {name!r}")
        self._name = name

    @property
    def name(self) -> str:
        """The operator's name."""
        return self._name or type(self).__name__

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def attrs(self) -> dict[str, Any]:
        """The settings and the added attributes, by name."""
        return {name: value for name, value in vars(self).items() if name[0] != "_"} | self._notes

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run `infer_value`, and `vm_impl` if that gives no value."""
        infer_value, vm_impl = getattr(self, "infer_value", None), getattr(self, "vm_impl", None)
        if infer_value and (value := infer_value(*args, **kwargs)) is not None:
            return value
        if vm_impl:
            return vm_impl(*args, **kwargs)
        raise NotImplementedError(f"{self.name} has no kernel; define __call__ with other operators, or write a Cell")

    def _home_of(self, name: str) -> dict[str, Any]:
        return self._notes if hasattr(Primitive, name) else vars(self)

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Add an attribute, or change one."""
        self._home_of(name)[name] = value
        return self

    def del_prim_attr(self, name: str) -> Self:
        """Remove an attribute, if it is there."""
        self._home_of(name).pop(name, None)
        return self

    def init_prim_io_names(self, inputs: list[str], outputs: list[str]) -> None:
        """Note the names of the operands and of the results."""
        self.add_prim_attr("input_names", inputs).add_prim_attr("output_names", outputs)

    def set_prim_instance_name(self, instance_name: str) -> Self:
        """Note a name for this instance."""
        return self.add_prim_attr("instance_name", instance_name)

    def set_device(self, device_target: str) -> Self:
        """Note a preferred device. Every operator runs on the context's device all the same."""
        return self.add_prim_attr("primitive_target", device_target)

    def shard(self, in_strategy: Any = None, out_strategy: Any = None) -> Self:
        """Note how to divide the work among devices, which has no effect on one."""
        return self.add_prim_attr("in_strategy", in_strategy).add_prim_attr("out_strategy", out_strategy)

    def recompute(self, mode: bool = True) -> Self:
        """Note a wish to compute the result again for the gradient. Fusion decides that by cost."""
        return self.add_prim_attr("recompute", mode)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.attrs.items())})"


class PrimitiveWithInfer(Primitive):
    """A base for operators of your own. Shapes and dtypes follow from running them, so no rule for those is called."""


class PrimitiveWithCheck(Primitive):
    """A base for operators of your own, under MindSpore's other name."""


def prim_attr_register(fn: Callable[..., None]) -> Callable[..., None]:
    """Decorate an operator's `__init__`, so that each argument becomes an attribute."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def initialize(self: Primitive, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name, value in list(bound.arguments.items())[1:]:
            setattr(self, name, value)
        fn(self, *args, **kwargs)

    return initialize


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Mark a function of constants. It stays as it is, since tracing runs all Python ahead of the kernels."""
    if fn is None:
        return functools.partial(constexpr, get_instance=get_instance)
    return fn if get_instance else lambda: fn
