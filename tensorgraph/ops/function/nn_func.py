"""Activations, convolution, pooling, normalization and losses."""

from ...functions.activations import (
    celu,
    elu,
    fast_gelu,
    gelu,
    glu,
    hardshrink,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softplus,
    softshrink,
    softsign,
    swiglu,
    tanhshrink,
    threshold,
)
from ...functions.activations import softshrink as soft_shrink
from ...functions.adaptive import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
)
from ...functions.batch_statistics import batch_norm
from ...functions.boxes import bounding_box_decode, bounding_box_encode, check_valid, iou
from ...functions.convolution import conv1d, conv2d, conv3d, conv3d_transpose, conv_transpose2d
from ...functions.ctc import ctc_loss
from ...functions.dense import bidense, dense
from ...functions.entropy import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    kl_div,
    multi_margin_loss,
    multilabel_margin_loss,
    multilabel_soft_margin_loss,
    nll_loss,
)
from ...functions.linear import bias_add
from ...functions.losses import (
    cosine_embedding_loss,
    gaussian_nll_loss,
    hinge_embedding_loss,
    huber_loss,
    l1_loss,
    margin_ranking_loss,
    mse_loss,
    smooth_l1_loss,
    soft_margin_loss,
    triplet_margin_loss,
)
from ...functions.noise import dropout, dropout1d, dropout2d, dropout3d, gumbel_softmax, rrelu
from ...functions.normalization import (
    cosine_similarity,
    group_norm,
    layer_norm,
    log_softmax,
    lrn,
    rms_norm,
    softmax,
    softmin,
)
from ...functions.pooling import avg_pool1d, avg_pool2d, avg_pool3d, lp_pool1d, lp_pool2d, max_pool2d, max_pool3d
from ...functions.unpooling import max_unpool1d, max_unpool2d, max_unpool3d
