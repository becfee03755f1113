"""Process-wide settings: the mode and the device."""

from typing import Any

GRAPH_MODE = 0
PYNATIVE_MODE = 1

# MindSpore's options that steer only its logs, dumps, memory and speed. They are kept and have no effect.
_INERT_OPTIONS: dict[str, Any] = {
    "aoe_config": None,
    "aoe_tune_mode": "",
    "ascend_config": None,
    "auto_tune_mode": "NO_TUNE",
    "check_bprop": False,
    "compile_cache_path": "",
    "debug_level": 0,
    "deterministic": "OFF",
    "device_id": 0,
    "disable_format_transform": False,
    "enable_compile_cache": False,
    "enable_dump": False,
    "enable_graph_kernel": False,
    "enable_profiling": False,
    "enable_sparse": False,
    "env_config_path": "",
    "exec_order": "bfs",
    "gpu_config": None,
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

_settings: dict[str, Any] = {"mode": PYNATIVE_MODE, "device_target": "CPU", **_INERT_OPTIONS, **_FIXED_OPTIONS}


def _is_graph_mode() -> bool:
    return bool(_settings["mode"] == GRAPH_MODE)


def _check_known(name: str) -> None:
    if name not in _settings:
        raise ValueError(f"unknown or unsupported context option {name!r}")


def set_context(**options: Any) -> None:
    """Set `mode` (GRAPH_MODE or PYNATIVE_MODE), `device_target` and MindSpore's other options.

    If any option is refused, none is set.
    """
    for name, value in options.items():
        _check_known(name)
        if name == "mode" and (type(value) is not int or value not in (GRAPH_MODE, PYNATIVE_MODE)):
            raise ValueError(f"mode must be GRAPH_MODE (0) or PYNATIVE_MODE (1), not {value!r}")
        if name == "device_target" and value != "CPU":
            raise ValueError(f"device_target {value!r} is not supported; use 'CPU'")
        if name in _FIXED_OPTIONS and value != _FIXED_OPTIONS[name]:
            raise ValueError(f"context option {name}={value!r} is not supported")
    _settings.update(options)


def get_context(attr_key: str) -> Any:
    """Return the value of an option."""
    _check_known(attr_key)
    return _settings[attr_key]
