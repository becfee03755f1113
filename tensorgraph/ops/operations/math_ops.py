"""Arithmetic, logic and elementary functions, as classes."""

from ._from_table import *

# MindSpore keeps these in this module too, and programs import them from it.
from .linalg_ops import *
from .reduction_ops import *

TensorAdd = Add


# fmt: off
__all__ = [
    "ACos", "Abs", "AccumulateNV2", "Acosh", "Add", "AddN", "Addcdiv", "Addcmul", "ApproximateEqual", "Asin", "Asinh",
    "AssignAdd", "AssignSub", "Atan", "Atan2", "Atanh", "BesselI0", "BesselI0e", "BesselI1", "BesselI1e", "BitwiseAnd",
    "BitwiseOr", "BitwiseXor", "Ceil", "Cos", "Cosh", "Digamma", "Div", "DivNoNan", "Eps", "Equal", "Erf", "Erfc",
    "Erfinv", "Exp", "Expm1", "Floor", "FloorDiv", "FloorMod", "Fmax", "Fmin", "Gcd", "Greater", "GreaterEqual",
    "Heaviside", "Hypot", "Inv", "Invert", "IsClose", "IsFinite", "IsInf", "IsNan", "Lcm", "LeftShift", "Lerp", "Less",
    "LessEqual", "Lgamma", "Log", "Log1p", "LogicalAnd", "LogicalNot", "LogicalOr", "LogicalXor", "Logit", "Maximum",
    "Minimum", "Mod", "Mul", "MulNoNan", "Mvlgamma", "NanToNum", "Neg", "NotEqual", "Polygamma", "PopulationCount",
    "Pow", "RealDiv", "Reciprocal", "RightShift", "Rint", "Round", "Rsqrt", "Sign", "Sin", "Sinc", "Sinh", "Sqrt",
    "Square", "SquaredDifference", "Sub", "Tan", "TensorAdd", "Trunc", "TruncateDiv", "TruncateMod", "Xdivy", "Xlogy",
    "Zeta",
]
# fmt: on
