"""A fixed sample of GPU kernels, with each primitive and each schedule, goes through NVIDIA's compiler."""

import ctypes
import importlib.metadata
import re

import pytest
from helpers import ROOT, check_assembly, counting, text_of

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.compiler.ir import primitives as p
from tensorgraph.compiler.ir.node import Kind, Primitive
from tensorgraph.frontend.tensor.dispatch import apply
from tensorgraph.frontend.tensor.tensor import wrap
from tensorgraph.kernels.cuda.codegen import loops, toolchain
from tensorgraph.kernels.cuda.codegen.writer import BLOCK
from tensorgraph.kernels.cuda.runtime import bindings
from tensorgraph.kernels.language import dtypes

pytestmark = pytest.mark.skipif(not bindings.has_extra(), reason="needs the extra 'cuda'")

DTYPES = [name for name, row in dtypes.TABLE.items() if row.kind != "c"]  # Kernels see only the parts of those.
ELEMENTWISE = [each for each in vars(p).values() if isinstance(each, Primitive) and each.kind is Kind.ELEMENTWISE]
ELEMENTWISE = [each for each in ELEMENTWISE if each not in (p.complex_, p.real, p.imag, p.drift)]  # Simplified away.


def unfilled(shape, dtype="float32"):
    """Return a tensor for `explain`, which needs no elements."""
    return wrap(p.input_(shape=shape, dtype=dtypes.named(dtype)))


def every_primitive(x, y):
    results = [ops.select(x > y, x, y), *(x.astype(dtype) for dtype in DTYPES)]
    for primitive in ELEMENTWISE:
        try:
            arity = 1 if primitive.name in UNARY else 2
            results += [apply(primitive, *(x, y)[:arity])] if primitive not in (p.select, p.cast) else []
        except TypeError:  # It does not take this dtype.
            continue
    return results


UNARY = "neg abs floor round not sqrt exp expm1 log log2 log10 log1p tanh sigmoid erf erfc sin cos".split()


def test_every_elementwise_primitive_in_every_dtype(emulator, stages):
    for dtype in DTYPES:
        tg.explain(every_primitive, unfilled((1,), dtype), unfilled((1,), dtype))
    covered = {step.operation for stage in stages for step in stage.kernel.body}
    assert covered >= {primitive.name for primitive in ELEMENTWISE}
    for stage in stages:
        check_assembly(stage)


@pytest.mark.parametrize("dtype", DTYPES)
def test_loads_stores_and_reductions_in_every_dtype(dtype, emulator, stages):
    reductions = ops.ReduceSum(), ops.ReduceProd(), ops.ReduceMax(), ops.ReduceMin()
    tg.explain(lambda x: [x.copy(), *(reduce(x, 1) for reduce in reductions)], unfilled((64, 8192), dtype))
    ptx, _ = check_assembly(stages[0])
    widest = r"\.global\.(v4\.[fub]32|v2\.[fub]64)"
    assert re.search("ld" + widest, ptx)
    assert re.search("st" + widest, ptx)
    assert "shfl.sync.bfly" in ptx
    assert "ld.shared" in ptx


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "uint64", "bool"])
def test_gather_scatter_scan_and_sort(dtype, emulator, stages):
    def function(x, index):
        return x[index], ops.sort(x, 0)[1], ops.cummax(x, 0)[0], ops.tensor_scatter_add(x, index[:, None], x)

    tg.explain(function, unfilled((100, 8), dtype), unfilled((100,), "int32"))
    for stage in {text_of(stage): stage for stage in list(stages)}.values():
        check_assembly(stage)


# name: (function, shapes, what its first stage's schedule must be like)
SCHEDULES = {
    "flat with a tail": (lambda x: x * x + x, [(1_000_003,)], lambda s: s.width == 4 and not s.inner),
    "strided": (lambda x, b: x.T * b, [(300, 301), (300,)], lambda s: len(s.outer) == 2),
    "tiles": (lambda x, y: (x.T + y).half(), [(3001, 300), (300, 3001)], lambda s: s.tile),
    "rows side by side": (lambda x, y: ops.softmax(x.T + y), [(512, 4096), (4096, 512)], lambda s: s.spacing == 8),
    "guarded": (lambda x: ops.pad(x, (1, 3)) * ops.arange(304), [(64, 300)], lambda s: s.team == 1),
    "part of a warp": (ops.softmax, [(5000, 24)], lambda s: s.team < 32 and s.steps),
    "row in registers": (ops.softmax, [(5000, 2048)], lambda s: s.team > 32 and s.steps),
    "row in loops": (ops.softmax, [(500, 50_000)], lambda s: s.team > BLOCK and not s.steps),
    "columns": (lambda x: ops.softmax(x, 0), [(500, 512)], lambda s: s.vector in s.outer and s.team > 1),
    "short columns": (lambda x: x.sum(0), [(12, 400_000)], lambda s: s.inner and s.team == 1),
    "split columns": (lambda x: x.mean(0), [(100_000, 12)], lambda s: s.vector in s.outer and s.chunks > 1),
    "widening columns": (lambda x: x.bool().sum(0), [(4096, 64)], lambda s: s.width == 4),
    "split total": (lambda x: x.mean(), [(4_000_001,)], lambda s: s.chunks > 1),
    "carried sums": (lambda x: (x.sum(0), x.sum(1), x.amax()), [(5000, 256)], lambda s: s.steps),
    "integer matmul": (lambda x: x.int() @ x.int().T, [(64, 64)], lambda s: True),
    "64-bit indices": (lambda x, b: (x + b).sum(1), [(70_000, 70_000), (70_000,)], lambda s: True),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_each_schedule(name, emulator, stages):
    function, shapes, is_expected = SCHEDULES[name]
    tg.explain(function, *map(unfilled, shapes))
    assert is_expected(stages[0].schedule)
    assert ("_count: i64" in text_of(stages[0])) == (name == "64-bit indices")
    for stage in stages:
        ptx, _ = check_assembly(stage)
        assert not re.search(r"\b(div|rem)\.[su]64|\b(ld|st)\.(f32|v4)", ptx) or name == "64-bit indices"


def test_arithmetic_is_not_contracted_or_approximated(emulator, stages):
    tg.explain(lambda x: ops.sqrt(x * x + x) / x - x * x, unfilled((1,)))
    ptx, _ = check_assembly(*stages)
    assert set(re.findall(r"\b(?:add|sub|mul|div|sqrt|fma)\.\S*f32", ptx)) == {
        f"{name}.rn.f32" for name in ("add", "sub", "mul", "div", "sqrt")
    }


@pytest.mark.parametrize("compiled_for", [(8, 0), (9, 0)])
def test_benchmark_kernels_do_not_spill(compiled_for, emulator, stages, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "benchmarks")
    from with_tensorgraph import FORMS
    from workloads import WORKLOADS

    for name, workload in WORKLOADS.items():
        shapes = workload.shapes["GPU"]
        dtypes = ["bool" if (name, number) == ("masked_softmax", 1) else "float32" for number in range(len(shapes))]
        assert len(tg.explain(FORMS[name][0], *map(unfilled, shapes, dtypes)).kernels) == 1
    for stage in stages:
        for report in check_assembly(stage, compiled_for)[1]:
            assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in report


def test_cubins_are_cached_on_disk(emulator, stages):
    tg.explain(lambda x: x * 3, Tensor([1.0, 2.0]))
    source = loops.source_of(*stages).text
    with counting() as counts:
        first, again, other = (toolchain.cubin_for(source, capability) for capability in ((8, 0), (8, 0), (9, 0)))
    assert first == again != other
    assert (counts["compiles"], counts["disk_hits"]) == (2, 1)


@pytest.mark.parametrize("compiled_for", [(7, 5), (9, 0)])
def test_tiles_and_attention_do_not_spill(compiled_for, emulator, stages):
    """The oldest card has no asynchronous copies."""

    def function(x, w, q):
        attended = tg.grad(lambda q: (ops.softmax(q @ q.swapaxes(1, 2)) @ q).sum())(q)
        return ops.conv2d(x, w, pad_mode="same"), attended

    tg.explain(function, unfilled((8, 32, 28, 28)), unfilled((64, 32, 3, 3)), unfilled((4, 256, 32)))
    large = [stage for stage in stages if not isinstance(stage, loops.Stage)]
    assert len(large) == 4
    for stage in large:
        for report in check_assembly(stage, compiled_for)[1]:
            assert "0 bytes spill stores" in report


def header(package, *names):
    found = next(iter(importlib.metadata.distributions(name=package)), None)
    files = found.files if found else pytest.skip(f"{package} is not installed as a wheel")
    text = "".join(file.read_text() for file in files if file.name in names)
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)


def c_type_size(declaration):
    if "*" in declaration or re.search(
        r"size_t|long long|CUdeviceptr|CU(context|stream|event|library|kernel|function|graph\w*) |Handle_t|Stream_t",
        declaration,
    ):
        return 8
    return 4


def test_prototypes_and_constants_match_nvidias_headers():
    text = header("nvidia-cuda-runtime", "cuda.h", "library_types.h") + header("nvidia-cublas", "cublas_api.h")
    for name, types in (bindings.DRIVER | bindings.CUBLAS).items():
        # The driver's header declares a plain name, and maps it to the newest version of the function.
        versions = dict(re.findall(r"#define (cu[A-Z]\w+) +(?:__CUDA_API_PT\w+\()?(\w+)", text)[::-1])
        declared = next((plain for plain, newest in versions.items() if newest == name), name)
        assert versions.get(declared, declared) == name
        parameters = re.search(rf"API\s+{declared}\((.*?)\);", text, re.DOTALL)[1].split(",")
        assert list(map(c_type_size, parameters)) == list(map(ctypes.sizeof, types)), name
        assert all("*" in each for each, kind in zip(parameters, types, strict=True) if hasattr(kind, "contents")), name
    constants = {name: value for name, value in vars(bindings).items() if re.match("CU(DA|BLAS)?_", name)}
    assert len(constants) > 10
    for name, value in constants.items():
        assert int(re.search(rf"\b{name}\s*=\s*(-?\w+)", text)[1], 0) == value, name


def test_cublas_has_every_function_that_we_call():
    assert bindings.load_cublas()._functions.keys() == bindings.CUBLAS.keys()
