"""From a kernel description to CUDA source, and on to a cubin."""
