"""The base of the library's objects whose attributes a compiled call depends on (internal).

While a function is traced, each read of such an attribute is reported, and the compiled call then checks that the
attribute still holds the same. At any other time the class has no methods, so reading an attribute costs no more
than usual.
"""

import threading
from types import CodeType, FrameType
from typing import Any, Protocol


class Tracked:
    """An object such as a Cell, an operator or a Parameter. Any class whose settings steer a computation is one."""

    __slots__ = ()


class Listener(Protocol):
    """Hears of the attributes that one thread uses."""

    heard: set[tuple[int, str]]  # The attributes whose reads it need not hear of again, with their owners' ids.

    def on_event(self, frame: FrameType, event: str, argument: Any, /) -> None:
        """Serve as the profile hook."""

    def before_read(self, owner: Tracked, name: str) -> None:
        """Note that an attribute is about to be read. It may turn out to be absent."""

    def before_write(self, owner: Tracked, name: str) -> None:
        """Note that an attribute is about to be assigned."""


class _Tracking(threading.local):
    listener: Listener | None = None


tracking = _Tracking()


def attributes_of(owner: object) -> dict[str, Any]:
    """Return `vars(owner)` without reporting it. Through `vars`, a trace would come to depend on every attribute."""
    return object.__getattribute__(owner, "__dict__")


def _get_attribute(owner: Any, name: str) -> Any:
    if (listener := tracking.listener) and (id(owner), name) not in listener.heard:
        listener.before_read(owner, name)
    return super(Tracked, owner).__getattribute__(name)


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    if listener := tracking.listener:
        listener.before_write(owner, name)
    super(Tracked, owner).__setattr__(name, value)


_METHODS = {"__getattribute__": _get_attribute, "__setattr__": _set_attribute}


def calling_code(caller: FrameType) -> CodeType:
    """Return the code of a calling frame. For a property whose reading was reported, that is the reader's."""
    is_report = caller.f_code is _get_attribute.__code__
    return calling_code(caller.f_back) if is_report and caller.f_back else caller.f_code


def start_reporting() -> None:
    """Make all tracked objects report to the listener of the thread that uses them."""
    for name, method in _METHODS.items():
        setattr(Tracked, name, method)


def stop_reporting() -> None:
    """Undo `start_reporting`."""
    for name in _METHODS:
        delattr(Tracked, name)


def is_tracked(value: object) -> bool:
    """Tell whether a value is a tracked object. `isinstance` would also say so of a weak proxy for one."""
    return issubclass(type(value), Tracked)


def is_reporting(value: object) -> bool:
    """Tell whether a value reports its reads. A subclass with its own `__getattribute__` might not."""
    return is_tracked(value) and type(value).__getattribute__ in (_get_attribute, object.__getattribute__)
