"""Process-wide settings: the mode, the device, and how ranks share the training."""

from typing import Any

from .compiler.program.computation import policy
from .frontend.eager.backward import forget_plans
from .frontend.eager.cache import forget_calls
from .frontend.settings import settings
from .kernels.backend import Backend, Tf32
from .kernels.cpu.backend import CPU
from .operators.distributed import mpi

__all__ = [
    "COMPATIBLE",
    "GRAPH_MODE",
    "LAX",
    "PYNATIVE_MODE",
    "STRICT",
    "ParallelMode",
    "get_auto_parallel_context",
    "get_context",
    "reset_auto_parallel_context",
    "set_auto_parallel_context",
    "set_context",
    "set_deterministic",
    "set_device",
]

GRAPH_MODE = 0
PYNATIVE_MODE = 1

# The values of `jit_syntax_level`. Tracing runs any Python, whichever is set.
STRICT = 0
COMPATIBLE = 1
LAX = 2

# MindSpore's options that steer only its logs, dumps, memory and speed. They are kept and have no effect.
_INERT_OPTIONS: dict[str, Any] = {
    "aoe_config": None,
    "aoe_tune_mode": "",
    "ascend_config": None,
    "auto_tune_mode": "NO_TUNE",
    "check_bprop": False,
    "compile_cache_path": "",
    "debug_level": 0,
    "disable_format_transform": False,
    "enable_compile_cache": False,
    "enable_dump": False,
    "enable_graph_kernel": False,
    "enable_profiling": False,
    "enable_sparse": False,
    "env_config_path": "",
    "exec_order": "bfs",
    "graph_kernel_flags": "",
    "inter_op_parallel_num": 0,
    "jit_config": None,
    "jit_level": "",
    "jit_syntax_level": 2,
    "load_compile_cache": False,
    "max_call_depth": 1000,
    "max_device_memory": "1024GB",
    "memory_optimize_level": "O0",
    "mempool_block_size": "1GB",
    "op_timeout": 900,
    "print_file_path": "",
    "profiling_options": "",
    "pynative_synchronize": False,
    "reserve_class_name_in_scope": True,
    "runtime_num_threads": 30,
    "save_compile_cache": False,
    "save_dump_path": "",
    "save_graphs": False,
    "save_graphs_path": "",
    "support_binary": False,
    "variable_memory_max_size": "0GB",
}

# Options that would change results, with the one value of each that asks for what tensorgraph does.
_FIXED_OPTIONS: dict[str, Any] = {
    "enable_auto_mixed_precision": False,
    "enable_reduce_precision": False,
    "grad_for_scalar": False,
    "precompile_only": False,
}

_TF32_KEYS = ("matmul_allow_tf32", "conv_allow_tf32")
_CUDNN_KEYS = ("conv_fprop_algo", "conv_dgrad_algo", "conv_wgrad_algo")  # They steer only speed, and have no effect.

_options: dict[str, Any] = {
    "mode": PYNATIVE_MODE,
    "device_target": "CPU",
    "device_id": 0,
    "gpu_config": None,
    "views": False,
    "deterministic": "OFF",
    **_INERT_OPTIONS,
    **_FIXED_OPTIONS,
}


def _check_known(name: str) -> None:
    if name not in _options:
        raise ValueError(f"unknown or unsupported context option {name!r}")


def _gpu_config_with(changes: Any) -> dict[str, Any] | None:
    """Return the GPU's settings after some changes. None restores the defaults."""
    if changes is None:
        return None
    if not isinstance(changes, dict):
        raise TypeError(f"gpu_config must be a dict, not {type(changes).__name__}")
    for name, value in changes.items():
        if name in _TF32_KEYS and value not in (True, False):
            raise ValueError(f"gpu_config: {name} must be True or False, not {value!r}")
        if name not in _TF32_KEYS + _CUDNN_KEYS:
            raise ValueError(f"gpu_config has no key {name!r}; it has {', '.join(_TF32_KEYS + _CUDNN_KEYS)}")
    return (_options["gpu_config"] or {}) | changes


def _backend_for(target: str, number: int) -> Backend:
    if target == "CPU":
        return CPU
    from .kernels.cuda.backend import backend_for  # A CPU user imports none of it.

    return backend_for(number)


def set_context(**options: Any) -> None:
    """Set `mode` (GRAPH_MODE or PYNATIVE_MODE), `device_target` ("CPU" or "GPU"), `device_id` and other options.

    With `views=True`, basic slices, `view` and transposes share their elements with the tensor that they come from.
    With `deterministic="ON"`, an eager operator's bits do not depend on what has run before, which costs speed.
    If any option is refused, none is set.
    """
    for name, value in options.items():
        _check_known(name)
        if name == "mode" and (type(value) is not int or value not in (GRAPH_MODE, PYNATIVE_MODE)):
            raise ValueError(f"mode must be GRAPH_MODE (0) or PYNATIVE_MODE (1), not {value!r}")
        if name == "device_target" and value not in ("CPU", "GPU"):
            raise ValueError(f"device_target {value!r} is not supported; use 'CPU' or 'GPU'")
        if name == "device_id" and (type(value) is not int or value < 0):
            raise ValueError(f"device_id must be an int from 0 up, not {value!r}")
        if name == "views" and type(value) is not bool:
            raise ValueError(f"views must be True or False, not {value!r}")
        if name in _FIXED_OPTIONS and value != _FIXED_OPTIONS[name]:
            raise ValueError(f"context option {name}={value!r} is not supported")
    if "gpu_config" in options:
        options["gpu_config"] = _gpu_config_with(options["gpu_config"])
    chosen = _options | options
    if not options.keys().isdisjoint(("device_target", "device_id")):
        settings.backend = _backend_for(chosen["device_target"], chosen["device_id"]).probed(settings.backend.probe)
    settings.backend.allow_tf32(Tf32(*(bool((chosen["gpu_config"] or {}).get(key)) for key in _TF32_KEYS)))
    settings.is_graph_mode = chosen["mode"] == GRAPH_MODE
    settings.has_views = chosen["views"]
    if (is_deterministic := chosen["deterministic"] in ("ON", True)) != policy.is_deterministic:
        policy.is_deterministic = is_deterministic
        forget_calls()
        forget_plans()
    _options.update(options)


def get_context(attr_key: str) -> Any:
    """Return the value of an option."""
    _check_known(attr_key)
    return _options[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Choose "CPU" or "GPU", and which card."""
    set_context(device_target=device_target, device_id=0 if device_id is None else device_id)


def set_deterministic(deterministic: bool) -> None:
    """Set the context's option `deterministic`."""
    if not isinstance(deterministic, bool):
        raise TypeError(f"set_deterministic: expected a bool, not {deterministic!r}")
    set_context(deterministic="ON" if deterministic else "OFF")


class ParallelMode:
    """The values of `parallel_mode`. Only the first two are supported."""

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST = (STAND_ALONE, DATA_PARALLEL, HYBRID_PARALLEL, SEMI_AUTO_PARALLEL, AUTO_PARALLEL)


_PARALLEL_FLAGS = {"gradients_mean": False, "parameter_broadcast": False}

# These steer only the size of messages, or the search for strategies that data parallelism does not need.
_INERT_PARALLEL_OPTIONS: dict[str, Any] = {
    "all_reduce_fusion_config": (),
    "auto_parallel_search_mode": "recursive_programming",
    "comm_fusion": None,
    "enable_alltoall": False,
    "search_mode": "recursive_programming",
}

_FIXED_PARALLEL_OPTIONS: dict[str, Any] = {
    "dataset_strategy": "data_parallel",
    "enable_parallel_optimizer": False,
    "full_batch": False,
    "grad_accumulation_step": 1,
    "gradient_fp32_sync": True,
    "loss_repeated_mean": True,
    "pipeline_stages": 1,
    "strategy_ckpt_load_file": "",
    "strategy_ckpt_save_file": "",
}

_PARALLEL_DEFAULTS: dict[str, Any] = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    **_PARALLEL_FLAGS,
    **_INERT_PARALLEL_OPTIONS,
    **_FIXED_PARALLEL_OPTIONS,
}

_parallel_options = dict(_PARALLEL_DEFAULTS)


def _facts_of_job() -> dict[str, int]:
    """Return the options that the launcher decides."""
    job = mpi.joined
    return {"device_num": job.size if job else 1, "global_rank": job.rank if job else 0}


def _check_known_parallel(name: str) -> None:
    if name not in _PARALLEL_DEFAULTS and name not in _facts_of_job():
        raise ValueError(f"unknown or unsupported parallel option {name!r}")


def set_auto_parallel_context(**options: Any) -> None:
    """Set `parallel_mode`, `gradients_mean` and `parameter_broadcast` for the training steps that are made later.

    If any option is refused, none is set.
    """
    for name, value in options.items():
        _check_known_parallel(name)
        if name == "parallel_mode" and value not in (ParallelMode.STAND_ALONE, ParallelMode.DATA_PARALLEL):
            raise ValueError(f"parallel_mode {value!r} is not supported; use 'data_parallel' or 'stand_alone'")
        if name in _PARALLEL_FLAGS and not isinstance(value, bool):
            raise TypeError(f"{name} must be a bool, not {value!r}")
        if name in _FIXED_PARALLEL_OPTIONS and value != _FIXED_PARALLEL_OPTIONS[name]:
            raise ValueError(f"parallel option {name}={value!r} is not supported")
        if name in _facts_of_job() and (type(value) is not int or value < (name == "device_num")):
            raise ValueError(f"{name} must be an int from {int(name == 'device_num')} up, not {value!r}")
    if mpi.joined:
        _check_claims(_parallel_options | options)
    _parallel_options.update(options)


def _check_claims(options: dict[str, Any] = _parallel_options) -> None:
    """Refuse options that contradict the job. MindSpore's programs may set them before `init`, which asks again."""
    for name, fact in _facts_of_job().items():
        if options.get(name, fact) != fact:
            raise ValueError(f"parallel option {name} is {options[name]}, but the launcher has made it {fact}")


def get_auto_parallel_context(attr_key: str) -> Any:
    """Return the value of a parallel option."""
    _check_known_parallel(attr_key)
    return (_facts_of_job() | _parallel_options)[attr_key]


def reset_auto_parallel_context() -> None:
    """Give every parallel option its default."""
    _parallel_options.clear()
    _parallel_options.update(_PARALLEL_DEFAULTS)
