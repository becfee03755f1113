"""Pairing a network's Parameters with a checkpoint's values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from .._tensor import Tensor
from ..dispatch import dtype_of
from ..nn.cell import Cell
from ..parameter import Parameter


def named_parameters(net: Cell) -> dict[str, Parameter]:
    """Return the Parameters by name. Those that share a name go by their paths, so that none is lost."""
    members = list(net.parameters_and_names())
    uses = Counter(parameter.name for _, parameter in members)
    named: dict[str, Parameter] = {}
    for path, parameter in members:
        name = parameter.name if uses[parameter.name] == 1 else path
        if named.setdefault(name, parameter) is not parameter:
            raise ValueError(f"{net.cls_name} has two Parameters named {name!r}, which no checkpoint can tell apart")
    return named


def sources_of(names: list[str], values: Mapping[str, Any], is_strict: bool) -> dict[str, str]:
    """Map names to the keys that hold their values: the same name or, unless strict, one with a prefix."""
    sources = {name: name for name in names if isinstance(values.get(name), Tensor)}
    spare = dict.fromkeys(key for key, value in values.items() if isinstance(value, Tensor) and key not in sources)
    for name in () if is_strict else names:
        prefixes = () if name in sources else [key.removesuffix(name) for key in spare if key.endswith(name)]
        for prefix in sorted(prefixes, key=len):
            # A prefix that also fits a name with a value marks other data, as "moments." does.
            if not any(prefix + other in spare for other in sources):
                for other in names:
                    if prefix + other in spare:
                        sources[other] = prefix + other
                        del spare[prefix + other]
                break
    return sources


def fitted(name: str, parameter: Parameter, value: Tensor, is_strict: bool, origin: str) -> Tensor:
    """Return a copy of the value in the Parameter's shape and dtype, or raise if it does not suit."""
    if value.shape != parameter.shape + (1,) * (value.ndim - parameter.ndim) and not (
        value.shape == () and parameter.shape == (1,)
    ):
        raise RuntimeError(f"{name!r} has shape {parameter.shape} in the network, but {value.shape} in {origin}")
    kinds = {dtype_of(parameter).kind, dtype_of(value).kind}
    if value.dtype != parameter.dtype and (is_strict or kinds not in ({"f"}, {"i"})):
        raise RuntimeError(f"{name!r} has dtype {parameter.dtype} in the network, but {value.dtype} in {origin}")
    return Tensor(value.asnumpy().reshape(parameter.shape), parameter.dtype)
