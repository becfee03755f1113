"""The functions of `ops`, in MindSpore's files. `operators` has their code, and the table that names them."""

# `compat.names` gives the rest of MindSpore's names only to modules that are imported with the package.
from . import array_func, math_func, nn_func, other_func, random_func
