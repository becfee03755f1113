# `make api` writes this file from the table in tensorgraph/operators/table.

from collections.abc import Sequence
from typing import Any

from ...frontend.tensor.promotion import Operand
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import Axes
from .._built_in import BuiltIn

from ...operators import assignment as _assignment
from ...operators.index import data_dependent as _data_dependent
from ...operators.index import gathering as _gathering
from ...operators.index import scatter_updates as _scatter_updates
from ...operators.index import scattering as _scattering
from ...operators.linalg import products as _products
from ...operators.linalg import solving as _solving
from ...operators.math import arithmetic as _arithmetic
from ...operators.math import complex_numbers as _complex_numbers
from ...operators.math import elementary as _elementary
from ...operators.math import logic as _logic
from ...operators.math import pointwise as _pointwise
from ...operators.math import special as _special
from ...operators.math import statistics as _statistics
from ...operators.nn import activations as _activations
from ...operators.nn import classification_losses as _classification_losses
from ...operators.nn import dense as _dense
from ...operators.nn import detection as _detection
from ...operators.nn import normalization as _normalization
from ...operators.shape import arranging as _arranging
from ...operators.shape import creation as _creation
from ...operators.shape import diagonals as _diagonals
from ...operators.shape import movement as _movement
from ...operators.shape import queries as _queries

class ACos(BuiltIn): __call__ = staticmethod(_elementary.acos)
class Abs(BuiltIn): __call__ = staticmethod(_arithmetic.abs)
class AccumulateNV2(BuiltIn): __call__ = staticmethod(_arithmetic.addn)
class Acosh(BuiltIn): __call__ = staticmethod(_elementary.acosh)
class Add(BuiltIn): __call__ = staticmethod(_arithmetic.add)
class AddN(BuiltIn): __call__ = staticmethod(_arithmetic.addn)
class Addcdiv(BuiltIn): __call__ = staticmethod(_pointwise.addcdiv)
class Addcmul(BuiltIn): __call__ = staticmethod(_pointwise.addcmul)
class Angle(BuiltIn): __call__ = staticmethod(_complex_numbers.angle)
class Asin(BuiltIn): __call__ = staticmethod(_elementary.asin)
class Asinh(BuiltIn): __call__ = staticmethod(_elementary.asinh)
class Assign(BuiltIn): __call__ = staticmethod(_assignment.assign)
class AssignAdd(BuiltIn): __call__ = staticmethod(_assignment.assign_add)
class AssignSub(BuiltIn): __call__ = staticmethod(_assignment.assign_sub)
class Atan(BuiltIn): __call__ = staticmethod(_elementary.atan)
class Atan2(BuiltIn): __call__ = staticmethod(_elementary.atan2)
class Atanh(BuiltIn): __call__ = staticmethod(_elementary.atanh)
class BesselI0(BuiltIn): __call__ = staticmethod(_special.bessel_i0)
class BesselI0e(BuiltIn): __call__ = staticmethod(_special.bessel_i0e)
class BesselI1(BuiltIn): __call__ = staticmethod(_special.bessel_i1)
class BesselI1e(BuiltIn): __call__ = staticmethod(_special.bessel_i1e)
class BitwiseAnd(BuiltIn): __call__ = staticmethod(_logic.bitwise_and)
class BitwiseOr(BuiltIn): __call__ = staticmethod(_logic.bitwise_or)
class BitwiseXor(BuiltIn): __call__ = staticmethod(_logic.bitwise_xor)
class Cast(BuiltIn): __call__ = staticmethod(_creation.cast)
class Ceil(BuiltIn): __call__ = staticmethod(_arithmetic.ceil)
class CheckValid(BuiltIn): __call__ = staticmethod(_detection.check_valid)
class Complex(BuiltIn): __call__ = staticmethod(_complex_numbers.from_parts)
class ComplexAbs(BuiltIn): __call__ = staticmethod(_arithmetic.abs)
class Conj(BuiltIn): __call__ = staticmethod(_complex_numbers.conj)
class Cos(BuiltIn): __call__ = staticmethod(_elementary.cos)
class Cosh(BuiltIn): __call__ = staticmethod(_elementary.cosh)
class Dense(BuiltIn): __call__ = staticmethod(_dense.dense)
class Depend(BuiltIn): __call__ = staticmethod(_assignment.depend)
class Diag(BuiltIn): __call__ = staticmethod(_diagonals.diag)
class DiagPart(BuiltIn): __call__ = staticmethod(_diagonals.diag_part)
class Digamma(BuiltIn): __call__ = staticmethod(_special.digamma)
class Div(BuiltIn): __call__ = staticmethod(_arithmetic.real_div)
class DivNoNan(BuiltIn): __call__ = staticmethod(_arithmetic.div_no_nan)
class EmbeddingLookup(BuiltIn): __call__ = staticmethod(_gathering.embedding_lookup)
class Eps(BuiltIn): __call__ = staticmethod(_pointwise.eps)
class Equal(BuiltIn): __call__ = staticmethod(_logic.equal)
class EqualCount(BuiltIn): __call__ = staticmethod(_statistics.equal_count)
class Erf(BuiltIn): __call__ = staticmethod(_elementary.erf)
class Erfc(BuiltIn): __call__ = staticmethod(_elementary.erfc)
class Erfinv(BuiltIn): __call__ = staticmethod(_special.erfinv)
class Exp(BuiltIn): __call__ = staticmethod(_elementary.exp)
class Expand(BuiltIn): __call__ = staticmethod(_arranging.expand)
class ExpandDims(BuiltIn): __call__ = staticmethod(_movement.expand_dims)
class Expm1(BuiltIn): __call__ = staticmethod(_elementary.expm1)
class Eye(BuiltIn): __call__ = staticmethod(_creation.eye)
class FastGeLU(BuiltIn): __call__ = staticmethod(_activations.fast_gelu)
class FillV2(BuiltIn): __call__ = staticmethod(_creation.full)
class Fills(BuiltIn): __call__ = staticmethod(_creation.fills)
class FloatStatus(BuiltIn): __call__ = staticmethod(_statistics.float_status)
class Floor(BuiltIn): __call__ = staticmethod(_arithmetic.floor)
class FloorDiv(BuiltIn): __call__ = staticmethod(_arithmetic.floor_div)
class FloorMod(BuiltIn): __call__ = staticmethod(_arithmetic.floor_mod)
class Fmax(BuiltIn): __call__ = staticmethod(_pointwise.fmax)
class Fmin(BuiltIn): __call__ = staticmethod(_pointwise.fmin)
class GatherD(BuiltIn): __call__ = staticmethod(_gathering.gather_d)
class GatherNd(BuiltIn): __call__ = staticmethod(_gathering.gather_nd)
class Gcd(BuiltIn): __call__ = staticmethod(_pointwise.gcd)
class Ger(BuiltIn): __call__ = staticmethod(_products.outer)
class Greater(BuiltIn): __call__ = staticmethod(_logic.greater)
class GreaterEqual(BuiltIn): __call__ = staticmethod(_logic.greater_equal)
class HSigmoid(BuiltIn): __call__ = staticmethod(_activations.hardsigmoid)
class HSwish(BuiltIn): __call__ = staticmethod(_activations.hardswish)
class Heaviside(BuiltIn): __call__ = staticmethod(_pointwise.heaviside)
class Hypot(BuiltIn): __call__ = staticmethod(_pointwise.hypot)
class Imag(BuiltIn): __call__ = staticmethod(_complex_numbers.imag)
class IndexFill(BuiltIn): __call__ = staticmethod(_scattering.index_fill)
class Inv(BuiltIn): __call__ = staticmethod(_pointwise.inv)
class Invert(BuiltIn): __call__ = staticmethod(_logic.invert)
class IsFinite(BuiltIn): __call__ = staticmethod(_logic.isfinite)
class IsInf(BuiltIn): __call__ = staticmethod(_logic.isinf)
class IsNan(BuiltIn): __call__ = staticmethod(_logic.isnan)
class L2Loss(BuiltIn): __call__ = staticmethod(_normalization.l2_loss)
class Lcm(BuiltIn): __call__ = staticmethod(_pointwise.lcm)
class LeftShift(BuiltIn): __call__ = staticmethod(_logic.bitwise_left_shift)
class Lerp(BuiltIn): __call__ = staticmethod(_pointwise.lerp)
class Less(BuiltIn): __call__ = staticmethod(_logic.less)
class LessEqual(BuiltIn): __call__ = staticmethod(_logic.less_equal)
class Lgamma(BuiltIn): __call__ = staticmethod(_special.lgamma)
class LinSpace(BuiltIn): __call__ = staticmethod(_creation.linspace)
class Log(BuiltIn): __call__ = staticmethod(_elementary.log)
class Log1p(BuiltIn): __call__ = staticmethod(_elementary.log1p)
class LogMatrixDeterminant(BuiltIn): __call__ = staticmethod(_solving.slogdet)
class LogicalAnd(BuiltIn): __call__ = staticmethod(_logic.logical_and)
class LogicalNot(BuiltIn): __call__ = staticmethod(_logic.logical_not)
class LogicalOr(BuiltIn): __call__ = staticmethod(_logic.logical_or)
class LogicalXor(BuiltIn): __call__ = staticmethod(_logic.logical_xor)
class LuSolve(BuiltIn): __call__ = staticmethod(_solving.lu_solve)
class MaskedFill(BuiltIn): __call__ = staticmethod(_logic.masked_fill)
class MaskedScatter(BuiltIn): __call__ = staticmethod(_scattering.masked_scatter)
class MaskedSelect(BuiltIn): __call__ = staticmethod(_data_dependent.masked_select)
class MatrixBandPart(BuiltIn): __call__ = staticmethod(_diagonals.matrix_band_part)
class MatrixDeterminant(BuiltIn): __call__ = staticmethod(_solving.det)
class MatrixExp(BuiltIn): __call__ = staticmethod(_solving.matrix_exp)
class Maximum(BuiltIn): __call__ = staticmethod(_arithmetic.maximum)
class Minimum(BuiltIn): __call__ = staticmethod(_arithmetic.minimum)
class Mish(BuiltIn): __call__ = staticmethod(_activations.mish)
class Mod(BuiltIn): __call__ = staticmethod(_arithmetic.fmod)
class Mul(BuiltIn): __call__ = staticmethod(_arithmetic.mul)
class MulNoNan(BuiltIn): __call__ = staticmethod(_pointwise.mul_no_nan)
class Neg(BuiltIn): __call__ = staticmethod(_arithmetic.neg)
class NonZero(BuiltIn): __call__ = staticmethod(_data_dependent.argwhere)
class NotEqual(BuiltIn): __call__ = staticmethod(_logic.not_equal)
class Ones(BuiltIn): __call__ = staticmethod(_creation.ones)
class OnesLike(BuiltIn): __call__ = staticmethod(_creation.ones_like)
class PReLU(BuiltIn): __call__ = staticmethod(_activations.prelu)
class Polar(BuiltIn): __call__ = staticmethod(_complex_numbers.polar)
class Polygamma(BuiltIn): __call__ = staticmethod(_special.polygamma)
class PopulationCount(BuiltIn): __call__ = staticmethod(_pointwise.population_count)
class Pow(BuiltIn): __call__ = staticmethod(_arithmetic.pow)
class Rank(BuiltIn): __call__ = staticmethod(_queries.rank)
class ReLU(BuiltIn): __call__ = staticmethod(_activations.relu)
class ReLU6(BuiltIn): __call__ = staticmethod(_activations.relu6)
class Real(BuiltIn): __call__ = staticmethod(_complex_numbers.real)
class RealDiv(BuiltIn): __call__ = staticmethod(_arithmetic.real_div)
class Reciprocal(BuiltIn): __call__ = staticmethod(_arithmetic.reciprocal)
class Reshape(BuiltIn): __call__ = staticmethod(_movement.reshape)
class RightShift(BuiltIn): __call__ = staticmethod(_logic.bitwise_right_shift)
class Rint(BuiltIn): __call__ = staticmethod(_arithmetic.round)
class Round(BuiltIn): __call__ = staticmethod(_arithmetic.round)
class Rsqrt(BuiltIn): __call__ = staticmethod(_elementary.rsqrt)
class ScalarToArray(BuiltIn): __call__ = staticmethod(_creation.scalar_to_array)
class ScalarToTensor(BuiltIn): __call__ = staticmethod(_creation.scalar_to_tensor)
class ScatterNd(BuiltIn): __call__ = staticmethod(_scattering.scatter_nd)
class SeLU(BuiltIn): __call__ = staticmethod(_activations.selu)
class Select(BuiltIn): __call__ = staticmethod(_logic.select)
class Sigmoid(BuiltIn): __call__ = staticmethod(_activations.sigmoid)
class Sign(BuiltIn): __call__ = staticmethod(_arithmetic.sign)
class Sin(BuiltIn): __call__ = staticmethod(_elementary.sin)
class Sinc(BuiltIn): __call__ = staticmethod(_pointwise.sinc)
class Sinh(BuiltIn): __call__ = staticmethod(_elementary.sinh)
class Size(BuiltIn): __call__ = staticmethod(_queries.size)
class Slice(BuiltIn): __call__ = staticmethod(_arranging.slice_)
class SoftmaxCrossEntropyWithLogits(BuiltIn): __call__ = staticmethod(_classification_losses.softmax_cross_entropy)
class Softsign(BuiltIn): __call__ = staticmethod(_activations.softsign)
class Sqrt(BuiltIn): __call__ = staticmethod(_elementary.sqrt)
class Square(BuiltIn): __call__ = staticmethod(_arithmetic.square)
class SquareSumAll(BuiltIn): __call__ = staticmethod(_statistics.square_sum_all)
class SquaredDifference(BuiltIn): __call__ = staticmethod(_arithmetic.squared_difference)
class StopGradient(BuiltIn): __call__ = staticmethod(_assignment.stop_gradient)
class Sub(BuiltIn): __call__ = staticmethod(_arithmetic.sub)
class Tan(BuiltIn): __call__ = staticmethod(_elementary.tan)
class Tanh(BuiltIn): __call__ = staticmethod(_elementary.tanh)
class TensorScatterAdd(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_add)
class TensorScatterDiv(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_div)
class TensorScatterMax(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_max)
class TensorScatterMin(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_min)
class TensorScatterMul(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_mul)
class TensorScatterSub(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_sub)
class TensorScatterUpdate(BuiltIn): __call__ = staticmethod(_scattering.tensor_scatter_update)
class TensorShape(BuiltIn): __call__ = staticmethod(_creation.dyn_shape)
class Tile(BuiltIn): __call__ = staticmethod(_movement.tile)
class Trace(BuiltIn): __call__ = staticmethod(_products.trace)
class Transpose(BuiltIn): __call__ = staticmethod(_movement.transpose)
class Trunc(BuiltIn): __call__ = staticmethod(_arithmetic.trunc)
class TruncateDiv(BuiltIn): __call__ = staticmethod(_arithmetic.truncate_div)
class TruncateMod(BuiltIn): __call__ = staticmethod(_arithmetic.truncate_mod)
class TupleToArray(BuiltIn): __call__ = staticmethod(_creation.tuple_to_array)
class Unique(BuiltIn): __call__ = staticmethod(_data_dependent.unique)
class UniqueWithPad(BuiltIn): __call__ = staticmethod(_data_dependent.unique_with_pad)
class UnravelIndex(BuiltIn): __call__ = staticmethod(_data_dependent.unravel_index)
class UnsortedSegmentMax(BuiltIn): __call__ = staticmethod(_scattering.unsorted_segment_max)
class UnsortedSegmentMin(BuiltIn): __call__ = staticmethod(_scattering.unsorted_segment_min)
class UnsortedSegmentProd(BuiltIn): __call__ = staticmethod(_scattering.unsorted_segment_prod)
class UnsortedSegmentSum(BuiltIn): __call__ = staticmethod(_scattering.unsorted_segment_sum)
class UpdateCache(BuiltIn): __call__ = staticmethod(_scatter_updates.update_cache)
class Xdivy(BuiltIn): __call__ = staticmethod(_pointwise.xdivy)
class Xlogy(BuiltIn): __call__ = staticmethod(_pointwise.xlogy)
class Zeros(BuiltIn): __call__ = staticmethod(_creation.zeros)
class ZerosLike(BuiltIn): __call__ = staticmethod(_creation.zeros_like)
class Zeta(BuiltIn): __call__ = staticmethod(_special.zeta)

class AffineGrid(BuiltIn):
    align_corners: bool
    def __init__(self, align_corners: bool = False) -> None: ...
    def __call__(self, theta: Operand, output_size: Sequence[int]) -> Tensor: ...
class ApproximateEqual(BuiltIn):
    tolerance: float
    def __init__(self, tolerance: float = 1e-05) -> None: ...
    def __call__(self, x: Operand, y: Operand) -> Tensor: ...
class BoundingBoxDecode(BuiltIn):
    max_shape: Sequence[int]; means: Sequence[float]; stds: Sequence[float]; wh_ratio_clip: float
    def __init__(self, max_shape: Sequence[int], means: Sequence[float] = (0.0, 0.0, 0.0, 0.0), stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0), wh_ratio_clip: float = 0.016) -> None: ...
    def __call__(self, anchor_box: Operand, deltas: Operand) -> Tensor: ...
class BoundingBoxEncode(BuiltIn):
    means: Sequence[float]; stds: Sequence[float]
    def __init__(self, means: Sequence[float] = (0.0, 0.0, 0.0, 0.0), stds: Sequence[float] = (1.0, 1.0, 1.0, 1.0)) -> None: ...
    def __call__(self, anchor_box: Operand, groundtruth_box: Operand) -> Tensor: ...
class BroadcastTo(BuiltIn):
    shape: tuple[int, ...]
    def __init__(self, shape: Sequence[int]) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class Cdist(BuiltIn):
    p: float
    def __init__(self, p: float = 2.0) -> None: ...
    def __call__(self, input_x: Operand, input_y: Operand) -> Tensor: ...
class CeLU(BuiltIn):
    alpha: float
    def __init__(self, alpha: float = 1.0) -> None: ...
    def __call__(self, input_x: Operand) -> Tensor: ...
class ChannelShuffle(BuiltIn):
    group: int
    def __init__(self, group: int) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class Cholesky(BuiltIn):
    upper: bool
    def __init__(self, upper: bool = False) -> None: ...
    def __call__(self, input_x: Operand) -> Tensor: ...
class CholeskyInverse(BuiltIn):
    upper: bool
    def __init__(self, upper: bool = False) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class CholeskySolve(BuiltIn):
    upper: bool
    def __init__(self, upper: bool = False) -> None: ...
    def __call__(self, x1: Operand, x2: Operand) -> Tensor: ...
class Col2Im(BuiltIn):
    kernel_size: Any; dilation: Any; padding: Any; stride: Any
    def __init__(self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> None: ...
    def __call__(self, x: Operand, output_size: Any) -> Tensor: ...
class Concat(BuiltIn):
    axis: int
    def __init__(self, axis: int = 0) -> None: ...
    def __call__(self, tensors: Sequence[Operand]) -> Tensor: ...
class CropAndResize(BuiltIn):
    method: str; extrapolation_value: float
    def __init__(self, method: str = 'bilinear', extrapolation_value: float = 0.0) -> None: ...
    def __call__(self, x: Operand, boxes: Operand, box_index: Operand, crop_size: Sequence[int]) -> Tensor: ...
class Cummax(BuiltIn):
    axis: int
    def __init__(self, axis: int) -> None: ...
    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]: ...
class Cummin(BuiltIn):
    axis: int
    def __init__(self, axis: int) -> None: ...
    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]: ...
class Elu(BuiltIn):
    alpha: float
    def __init__(self, alpha: float = 1.0) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class FFTWithSize(BuiltIn):
    signal_ndim: int; inverse: bool; real: bool; norm: str; onesided: bool; signal_sizes: tuple[int, ...]
    def __init__(self, signal_ndim: int, inverse: bool, real: bool, norm: str = 'backward', onesided: bool = True, signal_sizes: Sequence[int] = ()) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class FillDiagonal(BuiltIn):
    fill_value: Operand; wrap: bool
    def __init__(self, fill_value: Operand, wrap: bool = False) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class GLU(BuiltIn):
    axis: int
    def __init__(self, axis: int = -1) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class Gather(BuiltIn):
    batch_dims: int
    def __init__(self, batch_dims: int = 0) -> None: ...
    def __call__(self, input_params: Operand, input_indices: Operand, axis: int) -> Tensor: ...
class HShrink(BuiltIn):
    lambd: float
    def __init__(self, lambd: float = 0.5) -> None: ...
    def __call__(self, input: Operand) -> Tensor: ...
class Histogram(BuiltIn):
    bins: int; min: float; max: float
    def __init__(self, bins: int = 100, min: float = 0.0, max: float = 0.0) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class InTopK(BuiltIn):
    k: int
    def __init__(self, k: int) -> None: ...
    def __call__(self, x1: Operand, x2: Operand) -> Tensor: ...
class IndexAdd(BuiltIn):
    axis: int; use_lock: bool; check_index_bound: bool
    def __init__(self, axis: int, use_lock: bool = True, check_index_bound: bool = True) -> None: ...
    def __call__(self, x: Tensor, indices: Operand, y: Operand) -> Tensor: ...
class InplaceAdd(BuiltIn):
    indices: tuple[int, ...]
    def __init__(self, indices: Any) -> None: ...
    def __call__(self, x: Operand, v: Operand) -> Tensor: ...
class InplaceSub(BuiltIn):
    indices: tuple[int, ...]
    def __init__(self, indices: Any) -> None: ...
    def __call__(self, x: Operand, v: Operand) -> Tensor: ...
class InplaceUpdate(BuiltIn):
    indices: tuple[int, ...]
    def __init__(self, indices: Any) -> None: ...
    def __call__(self, x: Operand, v: Operand) -> Tensor: ...
class IsClose(BuiltIn):
    rtol: float; atol: float; equal_nan: bool
    def __init__(self, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> None: ...
    def __call__(self, x: Operand, y: Operand) -> Tensor: ...
class L2Normalize(BuiltIn):
    axis: tuple[int, ...]; epsilon: float
    def __init__(self, axis: Axes = 0, epsilon: float = 0.0001) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class LogSoftmax(BuiltIn):
    axis: int
    def __init__(self, axis: Axes = -1) -> None: ...
    def __call__(self, logits: Operand) -> Tensor: ...
class LogSpace(BuiltIn):
    steps: int; base: float; dtype: Any
    def __init__(self, steps: int = 10, base: float = 10, dtype: Any = ...) -> None: ...
    def __call__(self, start: Operand, end: Operand) -> Tensor: ...
class Logit(BuiltIn):
    eps: float
    def __init__(self, eps: float | None = -1.0) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class LuUnpack(BuiltIn):
    unpack_data: bool; unpack_pivots: bool
    def __init__(self, unpack_data: bool = True, unpack_pivots: bool = True) -> None: ...
    def __call__(self, data: Operand, pivots: Operand) -> tuple[Tensor | None, Tensor | None, Tensor | None]: ...
class MatrixPower(BuiltIn):
    n: int
    def __init__(self, n: int) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class MatrixSolve(BuiltIn):
    adjoint: bool
    def __init__(self, adjoint: bool = False) -> None: ...
    def __call__(self, matrix: Operand, rhs: Operand) -> Tensor: ...
class MatrixTriangularSolve(BuiltIn):
    lower: bool; adjoint: bool
    def __init__(self, lower: bool = True, adjoint: bool = False) -> None: ...
    def __call__(self, matrix: Operand, rhs: Operand) -> Tensor: ...
class MirrorPad(BuiltIn):
    mode: str
    def __init__(self, mode: str = 'REFLECT') -> None: ...
    def __call__(self, x: Operand, paddings: Any) -> Tensor: ...
class Mvlgamma(BuiltIn):
    p: int
    def __init__(self, p: int) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class NanToNum(BuiltIn):
    nan: float | None; posinf: float | None; neginf: float | None
    def __init__(self, nan: float | None = None, posinf: float | None = None, neginf: float | None = None) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class OneHot(BuiltIn):
    axis: int
    def __init__(self, axis: int = -1) -> None: ...
    def __call__(self, indices: Operand, depth: int, on_value: Operand, off_value: Operand) -> Tensor: ...
class Padding(BuiltIn):
    pad_dim_size: int
    def __init__(self, pad_dim_size: int = 8) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class Pdist(BuiltIn):
    p: float
    def __init__(self, p: float = 2.0) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class RandpermV2(BuiltIn):
    seed: int; offset: int; dtype: Any
    def __init__(self, seed: int = 0, offset: int = 0, dtype: Any = ...) -> None: ...
    def __call__(self, n: int) -> Tensor: ...
class Range(BuiltIn):
    maxlen: int
    def __init__(self, maxlen: int = 1000000) -> None: ...
    def __call__(self, start: Any, end: Any, step: Any) -> Tensor: ...
class Renorm(BuiltIn):
    p: float; dim: int; maxnorm: float
    def __init__(self, p: float, dim: int, maxnorm: float) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class ReverseSequence(BuiltIn):
    seq_dim: int; batch_dim: int
    def __init__(self, seq_dim: int, batch_dim: int = 0) -> None: ...
    def __call__(self, x: Operand, seq_lengths: Operand) -> Tensor: ...
class ReverseV2(BuiltIn):
    axis: tuple[int, ...]
    def __init__(self, axis: Sequence[int]) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class RmsNorm(BuiltIn):
    epsilon: float
    def __init__(self, epsilon: float = 1e-06) -> None: ...
    def __call__(self, x: Operand, gamma: Operand) -> tuple[Tensor, Tensor]: ...
class ScatterAdd(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterDiv(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterMax(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterMin(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterMul(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdAdd(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdDiv(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdMax(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdMin(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdMul(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdSub(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterNdUpdate(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterSub(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class ScatterUpdate(BuiltIn):
    use_locking: bool
    def __init__(self, use_locking: bool = False) -> None: ...
    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor: ...
class SoftShrink(BuiltIn):
    lambd: float
    def __init__(self, lambd: float = 0.5) -> None: ...
    def __call__(self, input: Operand) -> Tensor: ...
class Softmax(BuiltIn):
    axis: tuple[int, ...]
    def __init__(self, axis: Axes = -1) -> None: ...
    def __call__(self, logits: Operand) -> Tensor: ...
class Sort(BuiltIn):
    axis: int; descending: bool
    def __init__(self, axis: int = -1, descending: bool = False) -> None: ...
    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]: ...
class SparseSoftmaxCrossEntropyWithLogits(BuiltIn):
    is_grad: bool
    def __init__(self, is_grad: bool = False) -> None: ...
    def __call__(self, logits: Operand, labels: Operand) -> Tensor: ...
class Stack(BuiltIn):
    axis: int
    def __init__(self, axis: int = 0) -> None: ...
    def __call__(self, tensors: Sequence[Operand]) -> Tensor: ...
class StridedSlice(BuiltIn):
    begin_mask: int; end_mask: int; ellipsis_mask: int; new_axis_mask: int; shrink_axis_mask: int
    def __init__(self, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0) -> None: ...
    def __call__(self, input_x: Operand, begin: Sequence[int], end: Sequence[int], strides: Sequence[int]) -> Tensor: ...
class TensorScatterElements(BuiltIn):
    axis: int; reduction: str
    def __init__(self, axis: int = 0, reduction: str = 'none') -> None: ...
    def __call__(self, data: Operand, indices: Operand, updates: Operand) -> Tensor: ...
class TopK(BuiltIn):
    sorted: bool
    def __init__(self, sorted: bool = True) -> None: ...
    def __call__(self, input_x: Operand, k: int) -> tuple[Tensor, Tensor]: ...
class Tril(BuiltIn):
    diagonal: int
    def __init__(self, diagonal: int = 0) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class TrilIndices(BuiltIn):
    row: int; col: int; offset: int; dtype: Any
    def __init__(self, row: int, col: int, offset: int = 0, dtype: Any = ...) -> None: ...
    def __call__(self) -> Tensor: ...
class Triu(BuiltIn):
    diagonal: int
    def __init__(self, diagonal: int = 0) -> None: ...
    def __call__(self, x: Operand) -> Tensor: ...
class TriuIndices(BuiltIn):
    row: int; col: int; offset: int; dtype: Any
    def __init__(self, row: int, col: int, offset: int = 0, dtype: Any = ...) -> None: ...
    def __call__(self) -> Tensor: ...
