"""What checkpoints and state dicts share: the names that older files use, and checked conversion (internal)."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..compiler.ir.interpreter import WITHOUT_WARNINGS
from ..frontend.tensor.parameter import Parameter, compressed_as, hold_compressed
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import Tensor, compressed_of, dtype_of, wrap
from ..kernels.language.dtypes import is_floating, kind_of
from ..operators.assignment import assign


def former_names(targets: Mapping[str, Tensor]) -> dict[str, str]:
    """Map names to the shorter ones that MindSpore and release 0.1 give to layers swapped into a built network.

    An optimizer's state ends in its weight's name, so it is covered too. A name that could mean two tensors is not.
    """
    renamings = dict(filter(None, (getattr(target, "_renaming", None) for target in targets.values())))
    longest_first = sorted(renamings, key=len, reverse=True)
    found = {}
    for name in targets:
        if ending := next(filter(name.endswith, longest_first), None):
            found[name] = name.removesuffix(ending) + renamings[ending]
    uses = Counter(found.values())
    return {name: former for name, former in found.items() if uses[former] == 1 and former not in targets}


def lost_element(old: np.ndarray, new: np.ndarray) -> np.generic | None:
    """Return the first element that a conversion has lost. Rounding a float is no loss, unless it overflows.

    Among weights, some always round to 0. A lone number, such as a rate, must not.
    """
    if kind_of(old.dtype) == kind_of(new.dtype) == "f":
        is_lost = (np.isfinite(old) & ~np.isfinite(new)) | ((old != 0) & (new == 0) & (old.size == 1))
    else:
        is_lost = (new != old) | (WITHOUT_WARNINGS.copy().run(new.astype, old.dtype) != old)
    return old[is_lost][0] if is_lost.any() else None


def converted(name: str, value: Tensor, target: Tensor) -> Tensor:
    """Return a value in its target's dtype. Raise RuntimeError if it does not survive that.

    For a Parameter, a compressed value stays so, and any other is compressed if the Parameter is.
    """
    result = Tensor(value, target.dtype)
    if dtype_of(value) != dtype_of(target) and (lost := lost_element(value.asnumpy(), result.asnumpy())) is not None:
        raise RuntimeError(f"{name!r} has dtype {target.dtype} in the network, which cannot hold the value {lost}")
    held = compressed_of(value) or compressed_of(target)
    if held and isinstance(target, Parameter) and is_floating(dtype_of(target)) and state.recording is None:
        return wrap(compressed_as(name, value, held.layout._replace(dtype=dtype_of(target))))
    return result


def load_into(target: Tensor, value: Tensor) -> None:
    """Give a tensor what `converted` has returned for it."""
    if isinstance(target, Parameter) and (held := compressed_of(value)):
        hold_compressed(target, held)
    else:
        assign(target, value)
