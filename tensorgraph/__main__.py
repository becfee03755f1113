"""The `tensorgraph` command."""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path

import numpy as np

from . import __version__, _override, set_context
from .kernels import cache


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tensorgraph", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"tensorgraph {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run a MindSpore program, unchanged",
        usage="%(prog)s [--device {CPU,GPU}] (script | -m module) [argument ...]",
        description="Run a program as Python would, with tensorgraph in the place of mindspore.",
        allow_abbrev=False,
    )
    run.add_argument("--device", choices=("CPU", "GPU"), type=str.upper, help="use this, whatever the program asks for")
    run.add_argument("-m", dest="is_module", action="store_true", help="run a module, such as pytest")
    run.add_argument("program", nargs=argparse.REMAINDER, help="the script or the module, and its arguments")
    commands.add_parser("info", help="print the versions, the processor, the GPU's status and the cache")
    commands.add_parser("cache", help="manage the cache of machine code").add_argument(
        "action", choices=("clear",), help="remove tensorgraph's files from it"
    )
    return parser


def _run(program: list[str], is_module: bool, device: str | None) -> int:
    """Hand over to a new interpreter, so that the program's `__main__`, tracebacks and exit are Python's own."""
    if sys.flags.ignore_environment:
        raise RuntimeError("run needs PYTHONPATH, which Python ignores under -E and -I")
    script = Path(program[0]).resolve()
    first = Path.cwd() if is_module else script if script.is_dir() else script.parent
    if not sys.flags.safe_path and (rival := PathFinder.find_spec("mindspore", [str(first)])) and rival.origin:
        raise RuntimeError(f"the program would import {rival.origin} as mindspore; move that, or use python -P")
    if device:
        set_context(device_target=device)  # A GPU that is missing is one error here, and not one in each test file.
        os.environ[_override.VARIABLE] = device
    folders = str(Path(__file__).parent / "compat" / "alias"), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    options += ["-u"] if getattr(sys.stdout, "write_through", False) else []
    command = [sys.executable, *options, "-m" if is_module else "--", *program]
    if os.name != "posix":  # There `exec` would return to the shell while the program runs.
        return subprocess.call(command)
    os.execv(sys.executable, command)


def _gpu_status() -> str:
    from .kernels.cuda.runtime.device import is_emulating, open_device

    try:
        card = open_device(0, is_emulating())
    except RuntimeError as error:
        return str(error)
    count, (major, minor) = card.driver.get("cuDeviceGetCount"), card.capability
    return (
        f"{'emulated' if is_emulating() else 'found'}; cards: {count}; compute capability of the first: {major}.{minor}"
    )


def _amount(sizes: Sequence[int]) -> str:
    return f"{len(sizes)} file{'s' * (len(sizes) != 1)}, {sum(sizes) / 2**20:.1f} MiB"


def _print_info() -> None:
    import llvmlite
    import numba

    from .kernels.cpu.runtime import native

    native.start_threads()
    rows = {
        "tensorgraph": f"{__version__} in {Path(__file__).parent}",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "Numba": f"{numba.__version__}, with llvmlite {llvmlite.__version__}",
        "Vectors": f"{8 * native.host().vector_bytes} bits",
        "Threads": f"{numba.config.NUMBA_NUM_THREADS} ({numba.threading_layer()})",
        "GPU": _gpu_status(),
        "Cache": f"{_amount(list(cache.sizes().values()))} of {cache.LIMIT_BYTES >> 20} MiB, in {cache.directory()}",
    }
    for label, text in rows.items():
        print(f"{label:12} {text}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command line, and return the exit status. `run` replaces this process."""
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        if options.command == "run":
            program = options.program[options.program[:1] == ["--"] :]
            if not program:
                parser.error("run needs a script, or -m and a module")
            return _run(program, options.is_module, options.device)
        if options.command == "info":
            _print_info()
        else:
            print(f"Removed {_amount(cache.clear())}, from {cache.directory()}")
    except (OSError, RuntimeError) as error:
        print(f"tensorgraph: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
