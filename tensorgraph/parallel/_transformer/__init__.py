"""The private transformer parts of MindSpore 2.6, for a model that is whole on each device. Libraries build on them."""

from ...compat.names import complete_modules as _complete_modules
from . import moe as moe
from . import transformer as transformer

_complete_modules()
