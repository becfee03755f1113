"""Layers, by topic."""

from .activation import *
from .basic import *
from .container import *
from .padding import *
from .shaping import *
