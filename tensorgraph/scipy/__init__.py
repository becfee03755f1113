"""SciPy's functions on tensors, with MindSpore's signatures."""

from . import linalg as linalg
