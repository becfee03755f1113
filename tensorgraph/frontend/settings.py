"""What `context.set_context` has chosen, in the form that each call reads (internal)."""

from dataclasses import dataclass

from ..kernels.backend import Backend
from ..kernels.cpu.backend import CPU


@dataclass(slots=True)
class Settings:
    """The mode, the back end, and whether slices are views."""

    is_graph_mode: bool = False
    backend: Backend = CPU
    has_views: bool = False


settings = Settings()
