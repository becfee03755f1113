"""Losses."""

# ruff: noqa: F403
from .base import *
from .classification import *
from .margin import *
from .regression import *
