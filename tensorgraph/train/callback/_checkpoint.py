"""Saving checkpoints during training."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable
from typing import Any

from ..._checkparam import Validator
from ...nn.cell import Cell
from ..serialization import _check_appended, _check_save_options, _stored, save_checkpoint
from ._callback import Callback, RunContext, step_in_epoch

_COUNTERS = "epoch_num", "step_num"


def _amount(value: int | None, name: str) -> int | None:
    return None if value is None else Validator.check_non_negative_int(value, name, "CheckpointConfig")


def _appended(append_info: Any) -> dict[str, Any] | None:
    Validator.check_value_type("append_info", append_info, (list, type(None)), "CheckpointConfig")
    counters, given = {}, {}
    for item in append_info or ():
        if isinstance(Validator.check_value_type("an item of append_info", item, (str, dict), "CheckpointConfig"), str):
            counters[Validator.check_string(item, _COUNTERS, "a str in append_info", "CheckpointConfig")] = 0
        else:
            given.update(item)
    for name, value in given.items():
        _stored(name, value)  # A value that cannot be saved is better found before training.
    return counters | given or None


class CheckpointConfig:
    """When `ModelCheckpoint` saves, what, and how many files it keeps. Counts take precedence over times."""

    def __init__(
        self,
        save_checkpoint_steps: int | None = 1,
        save_checkpoint_seconds: int | None = 0,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_per_n_minutes: int | None = 0,
        integrated_save: bool = True,
        async_save: bool | str = False,
        saved_network: Cell | None = None,
        append_info: list[Any] | None = None,
        enc_key: bytes | None = None,
        enc_mode: str = "AES-GCM",
        exception_save: bool = False,
        crc_check: bool = False,
        remove_redundancy: bool = False,
        format: str = "ckpt",
        **kwargs: Any,
    ) -> None:
        owner = "CheckpointConfig"
        _check_save_options(
            owner, async_save, enc_key, crc_check, format, kwargs | {"remove_redundancy": remove_redundancy}
        )
        steps = _amount(save_checkpoint_steps, "save_checkpoint_steps")
        seconds = _amount(save_checkpoint_seconds, "save_checkpoint_seconds")
        most = _amount(keep_checkpoint_max, "keep_checkpoint_max")
        minutes = _amount(keep_checkpoint_per_n_minutes, "keep_checkpoint_per_n_minutes")
        if not (steps or seconds or most or minutes):
            raise ValueError(f"{owner}: the steps, seconds, files and minutes must not all be 0 or None")
        self.save_checkpoint_steps, self.save_checkpoint_seconds = steps, None if steps else seconds
        self.keep_checkpoint_max = most if most or minutes else 1
        self.keep_checkpoint_per_n_minutes = None if most else minutes
        self.integrated_save = Validator.check_bool(integrated_save, "integrated_save", owner)
        self.exception_save = Validator.check_bool(exception_save, "exception_save", owner)
        self.saved_network = Validator.check_value_type("saved_network", saved_network, (Cell, type(None)), owner)
        self.append_dict = _appended(append_info)
        self.async_save, self.crc_check, self.format = async_save, crc_check, format
        self.enc_key, self.enc_mode = enc_key, enc_mode

    def get_checkpoint_policy(self) -> dict[str, Any]:
        """Return the settings that say when to save and what to keep."""
        return {
            "save_checkpoint_steps": self.save_checkpoint_steps,
            "save_checkpoint_seconds": self.save_checkpoint_seconds,
            "keep_checkpoint_max": self.keep_checkpoint_max,
            "keep_checkpoint_per_n_minutes": self.keep_checkpoint_per_n_minutes,
            "saved_network": self.saved_network,
        }


def _checked_prefix(prefix: Any) -> str:
    if not isinstance(prefix, str) or "/" in prefix or os.sep in prefix:
        raise ValueError(f"ModelCheckpoint: prefix must be a str with no '/', not {prefix!r}")
    return prefix


def _made(directory: Any) -> str:
    path = os.path.realpath(Validator.check_value_type("directory", directory, (str, os.PathLike), "ModelCheckpoint"))
    os.makedirs(path, exist_ok=True)
    return path


def _unused(prefix: str, directory: str) -> str:
    """Number the prefix if earlier runs have files under it, so that this run replaces and removes none of them."""
    pattern = re.compile(re.escape(prefix) + r"(?:_([0-9]+))?-.*\.(?:ckpt|safetensors)")
    runs = [int(match[1] or 0) for name in os.listdir(directory) if (match := pattern.fullmatch(name))]
    return f"{prefix}_{max(runs) + 1}" if runs else prefix


class ModelCheckpoint(Callback):
    """Save the network and the optimizer as `prefix-epoch_step.ckpt`, and remove this callback's older files."""

    def __init__(
        self,
        prefix: str | Callable[[Any], str] = "CKP",
        directory: str | os.PathLike[str] | Callable[[Any], str] | None = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        Validator.check_value_type("config", config, (CheckpointConfig, type(None)), "ModelCheckpoint")
        self._config = config or CheckpointConfig()
        self._prefix = prefix if callable(prefix) else _checked_prefix(prefix)
        self._directory = directory if callable(directory) else _made(os.curdir if directory is None else directory)
        if isinstance(self._prefix, str) and isinstance(self._directory, str):
            self._prefix = _unused(self._prefix, self._directory)
        self._kept: dict[str, float] = {}  # When each file was written, the oldest first.
        self._run: Any = None
        self._last_step, self._last_time = 0, time.monotonic()
        self.latest_ckpt_file_name = ""

    def begin(self, run_context: RunContext) -> None:
        """Start counting steps."""
        self._run, self._last_step = run_context.original_args(), 0
        if self._config.append_dict and (network := self._network(self._run)) is not None:
            _check_appended(network, self._config.append_dict)  # The first save may be hours away.

    def _network(self, run: Any) -> Any:
        return run.get("train_network") if self._config.saved_network is None else self._config.saved_network

    def step_end(self, run_context: RunContext) -> None:
        """Save if that is due."""
        run, config = run_context.original_args(), self._config
        steps, seconds = config.save_checkpoint_steps, config.save_checkpoint_seconds
        if (steps and run.cur_step_num >= self._last_step + steps) or (
            seconds and time.monotonic() > self._last_time + seconds
        ):
            self._save(run)

    def end(self, run_context: RunContext) -> None:
        """Save the last step."""
        run, config = run_context.original_args(), self._config
        if run.cur_step_num != self._last_step and (config.save_checkpoint_steps or config.save_checkpoint_seconds):
            self._save(run)

    def __exit__(self, *error: object) -> None:
        run, self._run = self._run, None
        if error[0] and self._config.exception_save and run and run.cur_step_num:
            self._write(run, "_breakpoint")

    def _write(self, run: Any, ending: str = "") -> str:
        config = self._config
        if callable(self._prefix):
            name = _checked_prefix(self._prefix(run))
        else:
            name = f"{self._prefix}-{run.cur_epoch_num}_{step_in_epoch(run)}"
        directory = _made(self._directory(run)) if callable(self._directory) else self._directory
        path = os.path.join(directory, f"{name}{ending}.{config.format}")
        appended = dict(config.append_dict or {})
        for counter in appended.keys() & _COUNTERS:  # What the user gave is where the count starts.
            appended[counter] = appended[counter] + run[f"cur_{counter}"]
        save_checkpoint(
            self._network(run), path, append_dict=appended, crc_check=config.crc_check, format=config.format
        )
        return path

    def _save(self, run: Any) -> None:
        path = self.latest_ckpt_file_name = run["latest_ckpt_file"] = self._write(run)
        self._last_step, self._last_time = run.cur_step_num, time.monotonic()
        if not callable(self._prefix):  # Files that the user names are the user's to remove.
            self._kept.pop(path, None)
            self._kept[path] = self._last_time
            self._remove_surplus(os.path.dirname(path))

    def _remove_surplus(self, directory: str) -> None:
        """Thin out the older files, which is safe only now that the newest is whole."""
        paths = [path for path in self._kept if os.path.dirname(path) == directory]
        if most := self._config.keep_checkpoint_max:
            surplus = paths[:-most]
        else:
            gap = 60 * (self._config.keep_checkpoint_per_n_minutes or 0)
            surplus = paths[-2:-1] if len(paths) > 2 and self._kept[paths[-2]] - self._kept[paths[-3]] < gap else []
        for path in surplus:
            del self._kept[path]
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)
