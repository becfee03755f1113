"""Functions of functions: tracing and `jit`, and reverse-mode gradients (internal)."""
