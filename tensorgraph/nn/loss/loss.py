"""All losses, under the path that MindSpore gives them."""

from .base import *
from .classification import *
from .margin import *
from .regression import *
