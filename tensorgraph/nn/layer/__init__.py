"""Layers, by topic."""

from .activation import *
from .basic import *
from .container import *
from .dropout import *
from .embedding import *
from .padding import *
from .shaping import *
