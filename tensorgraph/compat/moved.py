"""Where the modules of release 0.1 are now. A pickle names each class and function by the module that defined it."""

import functools
import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODULES = {
    "_dlpack": "methods.dlpack",
    "_tensor": "frontend.tensor.tensor",
    "functions.activations": "operators.nn.activations",
    "functions.adaptive": "operators.nn.adaptive_pooling",
    "functions.arguments": "operators.arguments",
    "functions.arithmetic": "operators.math.arithmetic",
    "functions.arranging": "operators.shape.arranging",
    "functions.attention": "operators.nn.attention",
    "functions.batch_statistics": "operators.nn.batch_normalization",
    "functions.borders": "operators.shape.paddings",
    "functions.boxes": "operators.nn.detection",
    "functions.collectives": "operators.distributed.collectives",
    "functions.convolution": "operators.nn.convolution",
    "functions.creation": "operators.shape.creation",
    "functions.ctc": "operators.nn.ctc",
    "functions.cumulative": "operators.math.cumulative",
    "functions.decompositions": "operators.linalg.decompositions",
    "functions.dense": "operators.nn.dense",
    "functions.descent": "operators.optim.optimizers",
    "functions.diagonals": "operators.shape.diagonals",
    "functions.distributions": "operators.random.distributions",
    "functions.einsum": "operators.linalg.einsum",
    "functions.elementary": "operators.math.elementary",
    "functions.entropy": "operators.nn.classification_losses",
    "functions.extremes": "frontend.tensor.extremes",
    "functions.filtering": "operators.index.data_dependent",
    "functions.framing": "operators.nn.window_geometry",
    "functions.fusing": "operators.composition",
    "functions.gathering": "operators.index.gathering",
    "functions.generator": "operators.random.generator",
    "functions.host": "operators.host",
    "functions.indexing": "operators.index.indexing",
    "functions.linear": "operators.linalg.matrix_product",
    "functions.logic": "operators.math.logic",
    "functions.losses": "operators.nn.regression_losses",
    "functions.movement": "operators.shape.movement",
    "functions.noise": "operators.nn.dropouts",
    "functions.normalization": "operators.nn.normalization",
    "functions.norms": "operators.linalg.norms",
    "functions.options": "operators.arguments",
    "functions.overlap": "operators.nn.segmentation_losses",
    "functions.patches": "operators.nn.patches",
    "functions.pointwise": "operators.math.pointwise",
    "functions.pooling": "operators.nn.pooling",
    "functions.products": "operators.linalg.products",
    "functions.promotion": "frontend.tensor.promotion",
    "functions.queries": "operators.shape.queries",
    "functions.random": "operators.random.sampling",
    "functions.ranges": "operators.arguments",
    "functions.ranks": "operators.distributed.mpi",
    "functions.reductions": "operators.math.reductions",
    "functions.resizing": "operators.nn.resizing",
    "functions.scattering": "operators.index.scattering",
    "functions.sliding": "operators.nn.sliding_windows",
    "functions.solving": "operators.linalg.solving",
    "functions.sorting": "operators.math.sorting",
    "functions.special": "operators.math.special",
    "functions.state": "operators.assignment",
    "functions.statistics": "operators.math.statistics",
    "functions.unpooling": "operators.nn.unpooling",
    "functions.updating": "operators.index.scatter_updates",
    "functions.warping": "operators.nn.grid_sampling",
    "functions.windows": "operators.math.signal",
    "ops._recurrent": "operators.nn.recurrent",
    "parameter": "frontend.tensor.parameter",
    "transforms.backward": "frontend.functional.backward",
    "transforms.grad": "frontend.functional.grad",
    "transforms.jacobians": "frontend.functional.jacobians",
    "transforms.jit": "frontend.jit.callables",
    "transforms.vmap": "frontend.functional.vmap",
}
_PACKAGES = ("functions", "transforms")

# The classes and functions that have another name now, or are not where the rest of their module went.
_NAMES = {
    "functions.logic.isreal": "operators.math.complex_numbers.isreal",
    "functions.pointwise.real": "operators.arguments.real",
    "transforms.jit.PlanCache": "frontend.jit.cache.JitCache",
    "_tensor.tensor": "methods.construction.tensor",
}


def _look_up(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    home, _, name = _NAMES.get(f"{module}.{name}", f"{_MODULES[module]}.{name}").rpartition(".")
    return getattr(importlib.import_module(f"tensorgraph.{home}"), name)


class MovedModules:
    """A finder that makes a stand-in for each such module when it is imported."""

    @classmethod
    def find_spec(cls, path: str, *_: Any) -> ModuleSpec | None:
        """Return the description of a stand-in, or None for any other module."""
        root, _dot, module = path.partition(".")
        if root != "tensorgraph" or not (module in _MODULES or module in _PACKAGES):
            return None
        return ModuleSpec(path, cls, is_package=module in _PACKAGES)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    @staticmethod
    def exec_module(stand_in: ModuleType) -> None:
        """Make it find its names in their new places."""
        if (module := stand_in.__name__.partition(".")[2]) in _MODULES:
            vars(stand_in)["__getattr__"] = functools.partial(_look_up, module)
