"""From kernel source to a cubin. numba-cuda serves only to reach NVVM, so none of this needs a driver."""

import functools
import importlib.metadata
import re
from typing import NamedTuple

from ... import cache
from ...counters import counters
from ...interrupts import Hold

Capability = tuple[int, int]


class Cubin(NamedTuple):
    """Machine code, and the name of the kernel in it."""

    code: bytes
    entry: str


def to_ptx(source: str, capability: Capability) -> str:
    """Compile the `kernel` of a source to PTX."""
    from numba.cuda.cudadrv import nvvm

    from .translation import translate

    kernel, most_registers = translate(source, capability)
    kernel.module.triple, kernel.module.data_layout = "nvptx64-nvidia-cuda", nvvm.NVVM().data_layout
    nvvm.add_ir_version(kernel.module)
    nvvm.set_cuda_kernel(kernel)
    ptx = nvvm.compile_ir(str(kernel.module), opt=3, arch=f"compute_{capability[0]}{capability[1]}").decode()
    if most_registers:  # The directive stands between the parameters and the body.
        ptx = re.sub(r"(\.entry \w+\([^)]*\))", rf"\1\n.maxnreg {most_registers}", ptx)
    return str(ptx.strip("\0"))


def assemble(ptx: str, capability: Capability) -> tuple[Cubin, str]:
    """Return the cubin for PTX, and the assembler's report of registers and spills.

    A driver would refuse PTX from a toolkit newer than itself, so it gets only cubins.
    """
    from cuda.bindings import nvjitlink

    options = [f"-arch=sm_{capability[0]}{capability[1]}", "-Xptxas=-v", "-verbose", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx.encode()), "kernel")
        nvjitlink.complete(linker)
        nvjitlink.get_linked_cubin(linker, code := bytearray(nvjitlink.get_linked_cubin_size(linker)))
        nvjitlink.get_info_log(linker, report := bytearray(nvjitlink.get_info_log_size(linker)))
    except nvjitlink.nvJitLinkError as error:
        nvjitlink.get_error_log(linker, log := bytearray(nvjitlink.get_error_log_size(linker)))
        raise RuntimeError(f"a GPU kernel did not assemble: {log.decode().strip(chr(0))}") from error
    finally:
        nvjitlink.destroy(linker)
    return Cubin(bytes(code), re.findall(r"\.entry (\w+)", ptx)[0]), report.decode().strip("\0")


@functools.cache
def _versions() -> list[str]:
    names = "numba", "llvmlite", "numba-cuda", "cuda-bindings", "nvidia-nvvm", "nvidia-nvjitlink"
    return [f"{name} {found.version}" for name in names for found in importlib.metadata.distributions(name=name)]


def cubin_for(source: str, capability: Capability) -> Cubin:
    """Return a source's machine code, from the disk cache or from the compiler."""
    name = cache.name_for(repr((source, capability, _versions())))
    if stored := cache.read(name):
        counters.disk_hits += 1
        entry, _, code = stored.partition(b"\0")
        return Cubin(code, entry.decode())
    with Hold():  # Neither Numba's import nor llvmlite survives an interrupt.
        cubin, _ = assemble(to_ptx(source, capability), capability)
    counters.compiles += 1
    cache.write(name, cubin.entry.encode() + b"\0" + cubin.code)
    return cubin
