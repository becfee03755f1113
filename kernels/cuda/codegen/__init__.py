"""From a kernel description to Numba CUDA source, and on to a cubin."""
