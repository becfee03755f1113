"""Faults to plant in the compiler, each of which the random programs must find."""

from llvmlite import ir

from tensorgraph.compiler.ir import primitives
from tensorgraph.compiler.passes.affine import Affine
from tensorgraph.kernels.cpu.codegen import body
from tensorgraph.kernels.language.kernel import Kernel


def fusing_shifted_reads():
    normalized = Affine.normalized
    Affine.normalized = lambda self: Affine(0, normalized(self).terms)


def overwriting_what_is_still_read():
    Kernel.may_share = lambda *_: True


def dropping_an_added_zero():
    object.__setattr__(primitives.add, "simplifications", (primitives._neutral(0.0, 0, 1),))


def keeping_float16_unrounded():
    rounded = body.rounded
    body.rounded = lambda value, dtype: value if dtype.name == "float16" else rounded(value, dtype)


def keeping_bfloat16_unrounded():
    rounded = body.rounded
    body.rounded = lambda value, dtype: value if dtype.name == "bfloat16" else rounded(value, dtype)


def one_lane_too_many():
    lanes_before = body.Body.lanes_before
    body.Body.lanes_before = lambda self, at, stop: lanes_before(self, at, self.builder.add(stop, ir.IntType(64)(1)))


def a_wrong_derivative():
    object.__setattr__(primitives.sub, "gradient", lambda g, out, x, y: [g, g])


def compiling_a_tie_as_an_order():
    object.__setattr__(primitives.less, "simplifications", (lambda node: primitives.less_equal(*node.operands),))


FAULTS = {
    fault.__name__: fault
    for fault in (
        fusing_shifted_reads,
        overwriting_what_is_still_read,
        dropping_an_added_zero,
        keeping_float16_unrounded,
        keeping_bfloat16_unrounded,
        one_lane_too_many,
        a_wrong_derivative,
        compiling_a_tie_as_an_order,
    )
}
