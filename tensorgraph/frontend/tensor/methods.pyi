# `make api` writes this file from the table in tensorgraph/operators/table.

from ...methods import WrittenMethods
from ...operators.index import data_dependent as _data_dependent
from ...operators.index import gathering as _gathering
from ...operators.index import indexing as _indexing
from ...operators.index import scattering as _scattering
from ...operators.linalg import decompositions as _decompositions
from ...operators.linalg import matrix_product as _matrix_product
from ...operators.linalg import norms as _norms
from ...operators.linalg import products as _products
from ...operators.linalg import solving as _solving
from ...operators.math import arithmetic as _arithmetic
from ...operators.math import complex_numbers as _complex_numbers
from ...operators.math import cumulative as _cumulative
from ...operators.math import elementary as _elementary
from ...operators.math import logic as _logic
from ...operators.math import pointwise as _pointwise
from ...operators.math import reductions as _reductions
from ...operators.math import sorting as _sorting
from ...operators.math import special as _special
from ...operators.math import statistics as _statistics
from ...operators.nn import activations as _activations
from ...operators.nn import normalization as _normalization
from ...operators.nn import patches as _patches
from ...operators.random import sampling as _sampling
from ...operators.shape import arranging as _arranging
from ...operators.shape import creation as _creation
from ...operators.shape import diagonals as _diagonals
from ...operators.shape import movement as _movement
from ...operators.shape import queries as _queries

class Methods(WrittenMethods):
    __abs__ = _arithmetic.abs
    __add__ = _arithmetic.add
    __and__ = _logic.bitwise_and
    __floordiv__ = _arithmetic.floor_div
    __ge__ = _logic.greater_equal
    __getitem__ = _indexing.getitem
    __gt__ = _logic.greater
    __invert__ = _logic.logical_not
    __le__ = _logic.less_equal
    __lt__ = _logic.less
    __matmul__ = _matrix_product.matmul
    __mod__ = _arithmetic.floor_mod
    __mul__ = _arithmetic.mul
    __neg__ = _arithmetic.neg
    __or__ = _logic.bitwise_or
    __pow__ = _arithmetic.pow
    __rand__ = _logic.bitwise_and
    __ror__ = _logic.bitwise_or
    __rxor__ = _logic.bitwise_xor
    __setitem__ = _indexing.setitem
    __sub__ = _arithmetic.sub
    __truediv__ = _arithmetic.div
    __xor__ = _logic.bitwise_xor
    abs = _arithmetic.abs
    absolute = _arithmetic.abs
    acos = _elementary.acos
    acosh = _elementary.acosh
    add = _arithmetic.add
    addbmm = _products.addbmm
    addcdiv = _pointwise.addcdiv
    addcmul = _pointwise.addcmul
    addmm = _products.addmm
    addmv = _products.addmv
    addr = _products.addr
    adjoint = _solving.adjoint
    all = _reductions.all
    amax = _reductions.amax
    amin = _reductions.amin
    aminmax = _statistics.aminmax
    angle = _complex_numbers.angle
    any = _reductions.any
    approximate_equal = _pointwise.approximate_equal
    arccos = _elementary.acos
    arccosh = _elementary.acosh
    arcsin = _elementary.asin
    arcsinh = _elementary.asinh
    arctan = _elementary.atan
    arctan2 = _elementary.atan2
    arctanh = _elementary.atanh
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    argwhere = _data_dependent.argwhere
    asin = _elementary.asin
    asinh = _elementary.asinh
    atan = _elementary.atan
    atan2 = _elementary.atan2
    atanh = _elementary.atanh
    baddbmm = _products.baddbmm
    bincount = _statistics.bincount
    bitwise_and = _logic.bitwise_and
    bitwise_left_shift = _logic.bitwise_left_shift
    bitwise_not = _logic.invert
    bitwise_or = _logic.bitwise_or
    bitwise_right_shift = _logic.bitwise_right_shift
    bitwise_xor = _logic.bitwise_xor
    bmm = _products.bmm
    ceil = _arithmetic.ceil
    cholesky = _solving.cholesky
    cholesky_inverse = _solving.cholesky_inverse
    cholesky_solve = _solving.cholesky_solve
    choose = _gathering.choose
    clamp = _arithmetic.clamp
    clip = _arithmetic.clamp
    clone = _arranging.deepcopy
    col2im = _patches.col2im
    conj = _complex_numbers.conj
    copysign = _pointwise.copysign
    cos = _elementary.cos
    cosh = _elementary.cosh
    cov = _statistics.cov
    cross = _products.cross
    cummax = _cumulative.cummax
    cummin = _cumulative.cummin
    cumprod = _cumulative.cumprod
    deg2rad = _pointwise.deg2rad
    det = _solving.det
    diag = _diagonals.diag
    diagflat = _diagonals.diagflat
    diagonal_scatter = _diagonals.diagonal_scatter
    diff = _cumulative.diff
    digamma = _special.digamma
    div = _arithmetic.div
    divide = _arithmetic.div
    dot = _products.dot
    dsplit = _arranging.dsplit
    eigvals = _decompositions.eigvals
    eq = _logic.equal
    equal = _logic.equal
    erf = _elementary.erf
    erfc = _elementary.erfc
    erfinv = _special.erfinv
    exp = _elementary.exp
    expand_dims = _movement.expand_dims
    expm1 = _elementary.expm1
    fill = _creation.fills
    fill_diagonal = _diagonals.fill_diagonal
    fills = _creation.fills
    flip = _movement.flip
    fliplr = _arranging.fliplr
    flipud = _arranging.flipud
    floor = _arithmetic.floor
    fmax = _pointwise.fmax
    fmin = _pointwise.fmin
    fmod = _arithmetic.fmod
    fold = _patches.fold
    frac = _pointwise.frac
    gather_elements = _gathering.gather_elements
    gather_nd = _gathering.gather_nd
    gcd = _pointwise.gcd
    ge = _logic.greater_equal
    ger = _products.outer
    greater = _logic.greater
    greater_equal = _logic.greater_equal
    gt = _logic.greater
    hardshrink = _activations.hardshrink
    heaviside = _pointwise.heaviside
    histc = _statistics.histc
    hsplit = _arranging.hsplit
    hypot = _pointwise.hypot
    i0 = _special.i0
    imag = _complex_numbers.imag
    index_fill = _scattering.index_fill
    index_put = _scattering.index_put
    inner = _products.inner
    inplace_update = _scattering.inplace_update
    inv = _pointwise.inv
    inverse = _solving.inverse
    invert = _logic.invert
    is_complex = _complex_numbers.is_complex
    is_floating_point = _queries.is_floating_point
    isclose = _pointwise.isclose
    isfinite = _logic.isfinite
    isinf = _logic.isinf
    isnan = _logic.isnan
    isneginf = _logic.isneginf
    isposinf = _logic.isposinf
    isreal = _complex_numbers.isreal
    kthvalue = _sorting.kthvalue
    lcm = _pointwise.lcm
    ldexp = _pointwise.ldexp
    le = _logic.less_equal
    lerp = _pointwise.lerp
    less = _logic.less
    less_equal = _logic.less_equal
    lgamma = _special.lgamma
    log = _elementary.log
    log10 = _elementary.log10
    log1p = _elementary.log1p
    log2 = _elementary.log2
    log_matrix_determinant = _solving.slogdet
    logaddexp = _pointwise.logaddexp
    logaddexp2 = _pointwise.logaddexp2
    logcumsumexp = _cumulative.logcumsumexp
    logdet = _solving.logdet
    logical_and = _logic.logical_and
    logical_not = _logic.logical_not
    logical_or = _logic.logical_or
    logical_xor = _logic.logical_xor
    logit = _pointwise.logit
    logsumexp = _reductions.logsumexp
    lstsq = _decompositions.lstsq
    lt = _logic.less
    lu_solve = _solving.lu_solve
    masked_fill = _logic.masked_fill
    masked_scatter = _scattering.masked_scatter
    masked_select = _data_dependent.masked_select
    matmul = _matrix_product.matmul
    matrix_determinant = _solving.det
    matrix_power = _solving.matrix_power
    maximum = _arithmetic.maximum
    mean = _reductions.mean
    minimum = _arithmetic.minimum
    mm = _products.mm
    moveaxis = _arranging.movedim
    movedim = _arranging.movedim
    msort = _sorting.msort
    mul = _arithmetic.mul
    multinomial = _sampling.multinomial
    multiply = _arithmetic.mul
    mvlgamma = _special.mvlgamma
    nan_to_num = _pointwise.nan_to_num
    nanmean = _statistics.nanmean
    nanmedian = _sorting.nanmedian
    nanquantile = _sorting.nanquantile
    nansum = _statistics.nansum
    ndimension = _queries.rank
    ne = _logic.not_equal
    neg = _arithmetic.neg
    negative = _arithmetic.neg
    nelement = _queries.size
    nonzero = _data_dependent.nonzero
    norm = _norms.norm
    not_equal = _logic.not_equal
    outer = _products.outer
    positive = _pointwise.positive
    pow = _arithmetic.pow
    prod = _reductions.prod
    ptp = _statistics.ptp
    quantile = _sorting.quantile
    rad2deg = _pointwise.rad2deg
    random_categorical = _sampling.random_categorical
    ravel = _arranging.ravel
    real = _complex_numbers.real
    reciprocal = _arithmetic.reciprocal
    renorm = _norms.renorm
    reshape_as = _arranging.view_as
    reverse = _arranging.reverse
    roll = _arranging.roll
    rot90 = _arranging.rot90
    rsqrt = _elementary.rsqrt
    scatter_div = _scattering.tensor_scatter_div
    scatter_max = _scattering.tensor_scatter_max
    scatter_min = _scattering.tensor_scatter_min
    scatter_mul = _scattering.tensor_scatter_mul
    scatter_sub = _scattering.tensor_scatter_sub
    select_scatter = _scattering.select_scatter
    sgn = _arithmetic.sign
    sigmoid = _activations.sigmoid
    sign = _arithmetic.sign
    signbit = _logic.signbit
    sin = _elementary.sin
    sinc = _pointwise.sinc
    sinh = _elementary.sinh
    slice_scatter = _scattering.slice_scatter
    slogdet = _solving.slogdet
    softmax = _normalization.softmax
    sqrt = _elementary.sqrt
    square = _arithmetic.square
    sub = _arithmetic.sub
    subtract = _arithmetic.sub
    svd = _decompositions.svd
    swapaxes = _movement.swapaxes
    swapdims = _arranging.swapdims
    t = _arranging.t
    tan = _elementary.tan
    tanh = _elementary.tanh
    tensor_split = _arranging.tensor_split
    top_k = _sorting.top_k
    topk = _sorting.topk
    tril = _diagonals.tril
    triu = _diagonals.triu
    true_divide = _arithmetic.div
    trunc = _arithmetic.trunc
    unbind = _arranging.unbind
    unfold = _patches.unfold
    unique = _data_dependent.sorted_unique
    unique_consecutive = _data_dependent.unique_consecutive
    unique_with_pad = _data_dependent.unique_with_pad
    unsorted_segment_max = _scattering.unsorted_segment_max
    unsorted_segment_min = _scattering.unsorted_segment_min
    unsorted_segment_prod = _scattering.unsorted_segment_prod
    unsqueeze = _movement.unsqueeze
    view_as = _arranging.view_as
    vsplit = _arranging.vsplit
    xdivy = _pointwise.xdivy
    xlogy = _pointwise.xlogy
