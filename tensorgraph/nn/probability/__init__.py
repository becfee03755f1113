"""Probability distributions, and the invertible functions that transform them."""

from . import bijector as bijector
from . import distribution as distribution
