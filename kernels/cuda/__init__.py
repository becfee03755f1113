"""The CUDA back end. Only `intrinsics` and `toolchain` import the packages of the extra `cuda`."""
