"""The kernel language and its back ends (internal). Nothing here knows a Tensor, a Cell or a graph."""
