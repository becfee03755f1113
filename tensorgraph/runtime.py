"""Control of the device."""

from .frontend.settings import settings as _settings


def synchronize() -> None:
    """Wait until the current device has done all its work. Reading a tensor waits by itself."""
    _settings.backend.synchronize()
