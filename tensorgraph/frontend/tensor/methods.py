"""The base class that receives Tensor's methods.

The methods call operators, and operators make Tensors. So that imports go one way, `tensorgraph.methods` adds them to
this class when the package is imported. `methods.pyi` shows them to type checkers and editors.
"""


class Methods:
    """The methods of Tensor that compute or convert."""

    __slots__ = ()
