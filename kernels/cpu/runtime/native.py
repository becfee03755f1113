"""Numba's code generator: LLVM IR in, machine code out. All use of Numba's internals is in this file."""

import functools
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from llvmlite import binding, ir
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from ... import cache

compiler_lock: Any = global_compiler_lock
if hasattr(os, "register_at_fork"):  # A child must not inherit LLVM in the middle of another thread's work.
    _release = compiler_lock.release
    os.register_at_fork(before=compiler_lock.acquire, after_in_parent=_release, after_in_child=_release)
_USUAL_CACHE_BYTES = 32 << 20


class Host(NamedTuple):
    """What the schedules and the vector code need to know of the processor."""

    identity: str
    vector_bytes: int
    vector_registers: int
    has_avx512: bool
    converts_float16: bool
    cache_bytes: int  # Of the last level.


def _codegen() -> Any:
    return cpu_target.target_context.codegen()


def _last_cache_bytes() -> int:
    try:
        sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        return 1024 * max(int(size.read_text().strip().removesuffix("K")) for size in sizes)
    except (OSError, ValueError):
        return _USUAL_CACHE_BYTES


@functools.cache
def host() -> Host:
    """Describe the processor that Numba compiles for; `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` override it."""
    triple, name, listed = _codegen().magic_tuple()
    features = {feature[1:] for feature in listed.split(",") if feature.startswith("+")}
    is_arm = triple.startswith(("aarch64", "arm64"))
    has_avx512 = {"avx512f", "avx512bw", "avx512vl", "avx512dq"} <= features
    return Host(
        identity=repr((triple, name, listed, numba.__version__, llvmlite.__version__, binding.llvm_version_info)),
        vector_bytes=64 if has_avx512 else 32 if "avx" in features else 16,
        vector_registers=32 if has_avx512 or is_arm else 16,
        has_avx512=has_avx512,
        converts_float16=is_arm or "f16c" in features,
        cache_bytes=_last_cache_bytes(),
    )


def new_module(name: str) -> ir.Module:
    """Return an empty module for the host."""
    return _codegen()._create_empty_module(name)


def _optimized(module: ir.Module) -> binding.ModuleRef:
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    # The bodies arrive vectorized and hoisted, so the full pipeline would only cost time.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(parsed, binding.create_pass_builder(_codegen()._tm, binding.create_pipeline_tuning_options()))
    return parsed


def object_code(module: ir.Module) -> bytes:
    """Compile a module. The caller holds `compiler_lock`."""
    return bytes(_codegen()._tm.emit_object(_optimized(module)))


def load(code: bytes) -> Callable[[str], int]:
    """Map object code into the process, and return a look-up of its functions. The caller holds `compiler_lock`."""
    engine = _codegen()._engine._ee
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address


def start_threads() -> None:
    """Start Numba's threads, unless they run already.

    GNU OpenMP's idle threads spin for milliseconds. On a busy machine that keeps the thread that is waited
    for off its core, and every call then takes as long. The library reads the setting once, as it loads.
    """
    is_ours = "GOMP_SPINCOUNT" not in os.environ and "OMP_WAIT_POLICY" not in os.environ
    os.environ.update({"GOMP_SPINCOUNT": "4000"} if is_ours else {})
    try:
        numba.get_num_threads()
    finally:
        if is_ours:
            del os.environ["GOMP_SPINCOUNT"]


class _SealedCache(NullCache):
    """Keeps a Numba function in our cache. Numba's own would run an entry that has been damaged."""

    def __init__(self, function_name: str) -> None:
        self._name = cache.name_for(f"{function_name} {host().identity} {sys.version}")

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not (stored := cache.read(self._name)):
            return None
        rtsys.initialize(context)  # Numba's cache would load its whole library too, which takes a quarter of a second.
        return CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        cache.write(self._name, serialize.dumps(result._reduce()))


def entry_point(dispatcher: Any, signature: Any) -> Callable[..., int]:
    """Compile a Numba function, or load it from the cache, and return it without its type dispatch."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("kernels cannot run while NUMBA_DISABLE_JIT is set")
    dispatcher._cache = _SealedCache(dispatcher.__name__)
    return dispatcher.compile(signature)
