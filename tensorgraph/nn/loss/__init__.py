"""Losses."""

from .base import *
from .classification import *
from .margin import *
from .regression import *
