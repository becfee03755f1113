"""From a graph to a program of kernel launches (internal). Nothing here knows a Tensor or a thread's state."""
