"""The operators, as short functions over primitives (internal). `Tensor` and `ops` give them their public names."""
