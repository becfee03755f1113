"""Pairing a network's Parameters with a checkpoint's values."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..dtype import float16
from ..frontend.tensor.parameter import Parameter
from ..frontend.tensor.tensor import Tensor, compressed_of, dtype_of
from ..kernels.language.dtypes import kind_of
from ..nn.cell import Cell
from ..nn.loading import converted, former_names

# What our optimizers and MindSpore's put before a weight's name, to name its state.
_STATE_WORDS = frozenset(
    """accum accum_update adam_m adam_v ax ax_ exp_avg exp_avg_sq exp_inf lamb_m lamb_v max_exp_avg_sq mean_grad
    mean_square moment moment1 moment2 moments momentum_buf step_size vhat""".split()
)
_STATE_OR_LAYER_WORDS = frozenset(("linear", "prev", "stat"))  # State only beside one of the words above.
_OPTIMIZER_NAMES = frozenset(("global_step", "learning_rate"))
# What people call the state of their own optimizers.
_CUSTOMARY_WORDS = frozenset("acc_grads m momentum momentum_buffer square_avg state_sum v velocity".split())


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


def _splits(key: str) -> Iterator[tuple[str, str]]:
    """Yield each way to read a key as a prefix that ends at a dot, and a name."""
    return ((key[: place + 1], key[place + 1 :]) for place, letter in enumerate(key) if letter == ".")


class Matching:
    """Finds the key that holds each Parameter's value: its name or, unless `is_strict`, its name after a prefix.

    `left_out` has the file's keys that a filter has dropped, which still show what the others are.
    """

    def __init__(self, net: Cell, values: Mapping[str, Any], is_strict: bool, left_out: Collection[str] = ()) -> None:
        self.parameters = named_parameters(net)
        self.sources: dict[str, str] = {}  # For a Parameter's name, its key.
        self.candidates: dict[str, list[str]] = {}  # For a Parameter's name, its keys if it has several.
        self.prefixes: list[str] = []  # Those that were used. The empty one stands for keys without any.
        self.unused = dict.fromkeys(key for key, value in values.items() if isinstance(value, Tensor))
        self._keys = {*values, *left_out}
        self._endings = {name for key in self._keys for _, name in _splits(key)}
        self._chosen = values.keys()
        self._has_state = not _STATE_WORDS.isdisjoint(".".join(values).split("."))
        self._take({name: name for name in self.parameters})
        self._take(former_names(self.parameters))
        # Release 0.1 stored Parameters under their paths where a swap had given them one name.
        paths = {id(parameter): path for path, parameter in net.parameters_and_names()}
        self._take({name: paths[id(parameter)] for name, parameter in self.parameters.items()})
        self.prefixes += [""] if self.sources else []
        if not is_strict:
            self._take_prefixed()

    @property
    def missing(self) -> list[str]:
        """The names of the Parameters that get no value."""
        return [name for name in self.parameters if name not in self.sources]

    def _take(self, keys: Mapping[str, str]) -> None:
        for name, key in keys.items():
            if name not in self.sources and key in self.unused:
                self.sources[name] = key
                del self.unused[key]

    def _take_prefixed(self) -> None:
        """Use the prefix that serves most Parameters, and so on. Where two serve as many, use neither."""
        names = {former: name for name, former in former_names(self.parameters).items()}
        names |= {name: name for name in self.parameters}
        offers: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for key in self.unused:
            for prefix, ending in _splits(key):
                if ending in names:
                    offers[prefix][names[ending]] = key
        while usable := {prefix: keys for prefix, keys in offers.items() if self._holds_weights(prefix, keys)}:
            best = max(usable, key=lambda prefix: (len(usable[prefix]), -len(prefix)))
            keys = offers.pop(best)
            keys_taken = set(keys.values())
            for name, key in keys.items():
                if others := {other[name] for other in usable.values() if name in other} - keys_taken:
                    self.candidates[name] = sorted([key, *others])
            # "ema.net." beside "net." marks a copy, and "net.layer." a part that this network lacks.
            if not any(
                len(other) == len(keys) and not keys.keys().isdisjoint(other)
                for prefix, other in usable.items()
                if not (prefix.startswith(best) or prefix.endswith((f".{best}", f"_{best}")))
            ):
                self._take(keys)
                self.prefixes.append(best)

    def _holds_weights(self, prefix: str, keys: Mapping[str, str]) -> bool:
        """Tell whether the keys with a prefix may serve as the values of the Parameters that they end in."""
        # A prefix that also fits a Parameter which is settled marks other data.
        if any(name in self.sources or name in self.candidates or key not in self.unused for name, key in keys.items()):
            return False
        words, is_left_out = prefix.split(".")[:-1], any(name in self._keys for name in keys)
        if not _STATE_WORDS.isdisjoint(words) or (is_left_out and self.sources):
            return False
        if any(key in self._endings for key in keys.values()):  # State has no state.
            return True
        if self._has_state and not _STATE_OR_LAYER_WORDS.isdisjoint(words):
            return False
        # Any optimizer may choose a word of its own, which stands where its step count does. That is taken for state
        # if the weights are known to be stored elsewhere.
        for place, word in enumerate(words):
            if any(".".join([*words[:place], name]) in self._chosen for name in _OPTIMIZER_NAMES):
                is_copy = any(".".join([*words[place + 1 :], name]) in self._keys for name in keys)
                if is_copy or word in _CUSTOMARY_WORDS or (self.sources and place == len(words) - 1):
                    return False
        return True


def fitted(name: str, parameter: Parameter, value: Tensor, is_strict: bool, origin: str) -> Tensor:
    """Return a copy of the value in the Parameter's shape and dtype, or raise if it does not suit."""
    if value.shape != parameter.shape + (1,) * (value.ndim - parameter.ndim) and not (
        value.shape == () and parameter.shape == (1,)
    ):
        raise RuntimeError(f"{name!r} has shape {parameter.shape} in the network, but {value.shape} in {origin}")
    kinds = {kind_of(dtype_of(parameter)), kind_of(dtype_of(value))}
    is_strict &= not (parameter._is_widened and value.dtype == float16)
    if value.dtype != parameter.dtype and (is_strict or kinds not in ({"f"}, {"i"})):
        raise RuntimeError(f"{name!r} has dtype {parameter.dtype} in the network, but {value.dtype} in {origin}")
    is_kept = compressed_of(value) and value.shape == parameter.shape
    return converted(name, value if is_kept else Tensor(value.asnumpy().reshape(parameter.shape)), parameter)
