"""Random sampling."""

from ...dtype import int64
from ..arguments import integer
from ..random import sampling
from .row import Class, Row, Setting

ROWS = (
    Row(sampling.bernoulli, ops="bernoulli"),
    Row(sampling.choice_with_mask, ops="choice_with_mask"),
    Row(sampling.gamma, ops="gamma"),
    Row(sampling.laplace, ops="laplace"),
    Row(sampling.multinomial, ops="multinomial", methods="multinomial"),
    Row(sampling.normal, ops="normal"),
    Row(sampling.poisson, ops="poisson"),
    Row(sampling.rand, ops="rand"),
    Row(sampling.rand_like, ops="rand_like"),
    Row(sampling.randint, ops="randint"),
    Row(sampling.randint_like, ops="randint_like"),
    Row(sampling.randn, ops="randn"),
    Row(sampling.randn_like, ops="randn_like"),
    Row(sampling.random_categorical, ops="random_categorical", methods="random_categorical"),
    Row(sampling.random_gamma, ops="random_gamma"),
    Row(sampling.random_poisson, ops="random_poisson"),
    Row(
        sampling.randperm,
        ops="randperm",
        classes=Class(
            "RandpermV2",
            "n",
            seed=Setting(integer, default=0),
            offset=Setting(integer, default=0),
            dtype=Setting(default=int64),
        ),
    ),
    Row(sampling.shuffle, ops="shuffle"),
    Row(sampling.standard_laplace, ops="standard_laplace"),
    Row(sampling.standard_normal, ops="standard_normal"),
    Row(sampling.uniform, ops="uniform"),
    Row(sampling.uniform_candidate_sampler, ops="uniform_candidate_sampler"),
)
