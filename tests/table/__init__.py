"""The operator table. Each module of this package adds the rows of one topic."""

import importlib
import pkgutil

from .rows import ROWS

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")

__all__ = ["ROWS"]
