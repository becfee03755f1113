"""The element types, at MindSpore's path."""

from ..dtype import *  # noqa: F403
from ..dtype import BFloat as BFloat
from ..dtype import Bool as Bool
from ..dtype import Complex as Complex
from ..dtype import Float as Float
from ..dtype import Int as Int
from ..dtype import Number as Number
from ..dtype import UInt as UInt

int_type = (int8, int16, int32, int64)  # noqa: F405
uint_type = (uint8, uint16, uint32, uint64)  # noqa: F405
float_type = (float16, float32, float64, bfloat16)  # noqa: F405
complex_type = (complex64, complex128)  # noqa: F405
number_type = int_type + uint_type + float_type + complex_type
