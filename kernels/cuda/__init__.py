"""The CUDA back end. Only `codegen.intrinsics` and `codegen.toolchain` import the packages of the extra `cuda`."""
