"""From a user's Python to the compiler's graphs, and back to tensors (internal)."""
