"""MindSpore's torch-style layers and losses."""

from ...nn import Cell
from . import functional, layer
from .layer import *
