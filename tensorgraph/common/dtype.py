"""The element types, at MindSpore's path."""

from ..dtype import *  # noqa: F403
from ..dtype import BFloat as BFloat
from ..dtype import Bool as Bool
from ..dtype import Float as Float
from ..dtype import Int as Int
from ..dtype import Number as Number
from ..dtype import UInt as UInt
