"""The operators by topic, as short functions over primitives (internal)."""
