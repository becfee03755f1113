"""What all distributions share (internal)."""

from typing import Any

from ... import ops
from ...dtype import _to_numpy, float32
from ...frontend.tensor.promotion import as_tensor
from ...frontend.tensor.tensor import Tensor
from ...kernels.language.dtypes import is_floating
from ...operators.arguments import of_type
from ...operators.host import require
from ...operators.random.generator import Stream, checked_seed, shared_stream
from ..cell import Cell
from ..offered import offered

_FUNCTIONS = """
    cdf cross_entropy entropy get_dist_args get_dist_type kl_loss log_cdf log_prob log_survival mean mode prob sample sd
    survival_function var
""".split()


class Distribution(Cell):
    """The base of the distributions. A subclass defines `_log_prob`, `_sample` and so on, and the rest follow.

    Each function takes the distribution's parameters after its own arguments, in place of those given to the
    constructor. Calling the Cell with a function's name calls that function.
    """

    shape, squeeze = offered(ops.Shape), offered(ops.Squeeze)

    def __init__(self, seed: int | None, dtype: Any, name: str, param: dict[str, Any]) -> None:
        super().__init__()
        self.seed, self.dtype, self.name, self.parameters = checked_seed(seed), dtype, name, param
        self.parameter_type = dtype if is_floating(_to_numpy(dtype)) else float32
        self.parameter_names: tuple[str, ...] = ()
        self._defaults: dict[str, Tensor | None] = {}

    def _add_parameter(self, value: Any, name: str) -> Any:
        """Add a parameter after those that there are, and return its default. A Parameter stays itself."""
        tensor = value if value is None or isinstance(value, Tensor) else Tensor(value, self.parameter_type)
        self.parameter_names += (name,)
        self._defaults[name] = tensor
        setattr(self, f"_{name}_value", tensor)  # So that the Cell lists a Parameter.
        return tensor

    def _require(self, holds: Tensor, rule: str) -> None:
        require(holds, ValueError, rule)

    def _check_param_type(self, *args: Any, **kwargs: Any) -> Any:
        """Return the one parameter, or a tuple of all in one shape. None stands for the default."""
        given = dict(zip(self.parameter_names, args, strict=False))
        if len(args) > len(given) or not kwargs.keys() <= set(self.parameter_names) - given.keys():
            raise TypeError(f"{self.cls_name} takes the parameters {', '.join(self.parameter_names)}, each once")
        found = []
        for name, default in self._defaults.items():
            value = (given | kwargs).get(name)
            if value is None and (value := default) is None:
                raise ValueError(f"{self.cls_name}: {name} must be given to the constructor or to the call")
            found.append(self._real(value))
        return found[0] if len(found) == 1 else tuple(x.broadcast_to(sum(found[1:], found[0]).shape) for x in found)

    def _both(self, dist: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """Return this distribution's parameters and another's, whose come first or have names that end in `_b`."""
        if dist != (kind := self.get_dist_type()):
            raise NotImplementedError(f"{self.cls_name}: the other distribution must be a {kind!r}, not {dist!r}")
        count = len(self.parameter_names)
        theirs = {name.removesuffix("_b"): value for name, value in kwargs.items() if name.endswith("_b")}
        ours = {name.removesuffix("_a"): value for name, value in kwargs.items() if not name.endswith("_b")}
        if sum(value is not None for value in (*args[:count], *theirs.values())) != count:
            raise TypeError(f"{self.cls_name}: give the other distribution's {' and '.join(self.parameter_names)}")
        return self._check_param_type(*args[count:], **ours), self._check_param_type(*args[:count], **theirs)

    def _real(self, value: Any) -> Tensor:
        return ops.cast(value, self.parameter_type) if isinstance(value, Tensor) else Tensor(value, self.parameter_type)

    def _check_value(self, value: Any, name: str) -> Tensor:
        return as_tensor(value)

    def checktuple(self, value: Any, name: str) -> tuple[Any, ...]:
        """Return an argument that must be a tuple."""
        return of_type(value, name, tuple)

    @property
    def _stream(self) -> Stream:
        return shared_stream(self.seed)

    @property
    def batch_shape(self) -> tuple[int, ...] | None:
        """The shape of one draw, or None if a parameter has no default."""
        if any(default is None for default in self._defaults.values()):
            return None
        found = self._check_param_type()
        return (found[0] if isinstance(found, tuple) else found).shape

    def _own(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not hasattr(self, f"_{name}"):
            raise NotImplementedError(f"{self.cls_name} has no {name}")
        return getattr(self, f"_{name}")(*args, **kwargs)

    def get_dist_type(self) -> str:
        """Return the name by which `kl_loss` knows this kind of distribution."""
        return self._own("get_dist_type", (), {})

    def get_dist_args(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """Return the parameters."""
        found = self._check_param_type(*args, **kwargs)
        return found if isinstance(found, tuple) else (found,)

    def sample(self, *args: Any, **kwargs: Any) -> Tensor:
        """Draw. The first argument is a `shape`, which comes before that of the parameters."""
        return self._own("sample", args, kwargs)

    def log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of `prob`."""
        if hasattr(self, "_prob") and not hasattr(self, "_log_prob"):
            return self.prob(value, *args, **kwargs).log()
        return self._own("log_prob", (value, *args), kwargs)

    def prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the density, or for a discrete distribution the probability."""
        if hasattr(self, "_prob"):
            return self._own("prob", (value, *args), kwargs)
        return self.log_prob(value, *args, **kwargs).exp()

    def cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the probability of a draw that is at most the value."""
        return self._own("cdf", (value, *args), kwargs)

    def log_cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of `cdf`."""
        return self.cdf(value, *args, **kwargs).log()

    def survival_function(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return 1 - `cdf`."""
        return 1 - self.cdf(value, *args, **kwargs)

    def log_survival(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of `survival_function`."""
        return (-self.cdf(value, *args, **kwargs)).log1p()

    def mean(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the mean."""
        return self._own("mean", args, kwargs)

    def mode(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the likeliest value."""
        return self._own("mode", args, kwargs)

    def var(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the variance."""
        if hasattr(self, "_sd") and not hasattr(self, "_var"):
            return self.sd(*args, **kwargs).square()
        return self._own("var", args, kwargs)

    def sd(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the standard deviation."""
        return self._own("sd", args, kwargs) if hasattr(self, "_sd") else self.var(*args, **kwargs).sqrt()

    def entropy(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the entropy, in nats."""
        return self._own("entropy", args, kwargs)

    def kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        """Return KL(this || other). The other's parameters come first, and `dist` names its kind."""
        return self._own("kl_loss", (dist, *args), kwargs)

    def cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        """Return `entropy` plus `kl_loss`."""
        ours = self._both(dist, args, kwargs)[0]
        return self.entropy(*(ours if isinstance(ours, tuple) else (ours,))) + self.kl_loss(dist, *args, **kwargs)

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Call the function of that name."""
        if name not in _FUNCTIONS:
            raise ValueError(f"{self.cls_name} has no function {name!r}; it has {', '.join(_FUNCTIONS)}")
        return getattr(self, name)(*args, **kwargs)
