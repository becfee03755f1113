"""Functions of the user's functions: `grad`, `vmap`, Jacobians and structured loops."""
