"""The functions of the CUDA driver and of cuBLAS that we call, as cuda.h and cublas_api.h declare them."""

import ctypes
import importlib.util
import sys
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_longlong, c_size_t, c_uint, c_uint64, c_ulonglong, c_void_p
from typing import Any

handle, address = c_void_p, c_uint64  # CUcontext, CUstream and their kin; CUdeviceptr.

DRIVER: dict[str, tuple[Any, ...]] = {
    "cuInit": (c_uint,),
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuDriverGetVersion": (POINTER(c_int),),
    "cuDeviceGetCount": (POINTER(c_int),),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(handle), c_int),
    "cuCtxPushCurrent_v2": (handle,),
    "cuCtxPopCurrent_v2": (POINTER(handle),),
    "cuCtxSynchronize_v2": (handle,),
    "cuStreamCreate": (POINTER(handle), c_uint),
    "cuStreamSynchronize": (handle,),
    "cuEventCreate": (POINTER(handle), c_uint),
    "cuEventRecord": (handle, handle),
    "cuEventSynchronize": (handle,),
    "cuMemHostAlloc": (POINTER(c_void_p), c_size_t, c_uint),
    "cuMemAlloc_v2": (POINTER(address), c_size_t),
    "cuMemFree_v2": (address,),
    "cuMemcpyHtoDAsync_v2": (address, c_void_p, c_size_t, handle),
    "cuMemcpyDtoHAsync_v2": (c_void_p, address, c_size_t, handle),
    "cuMemcpyDtoDAsync_v2": (address, address, c_size_t, handle),
    "cuPointerGetAttribute": (c_void_p, c_int, address),
    "cuLibraryLoadData": (POINTER(handle), c_void_p, *[c_void_p, c_void_p, c_uint] * 2),
    "cuLibraryGetKernel": (POINTER(handle), handle, c_char_p),
    "cuKernelGetFunction": (POINTER(handle), handle),
    "cuLaunchKernel": (handle, *[c_uint] * 7, handle, c_void_p, c_void_p),
    "cuStreamBeginCapture_v2": (handle, c_int),
    "cuStreamEndCapture": (handle, POINTER(handle)),
    "cuGraphInstantiateWithFlags": (POINTER(handle), handle, c_ulonglong),
    "cuGraphLaunch": (handle, handle),
    "cuGraphDestroy": (handle,),
    "cuGraphExecDestroy": (handle,),
}

_MATRIX = c_void_p, c_int, c_int, c_longlong  # Its address, element type, leading dimension and batch stride.
CUBLAS: dict[str, tuple[Any, ...]] = {
    "cublasCreate_v2": (POINTER(handle),),
    "cublasSetStream_v2": (handle, handle),
    "cublasSetWorkspace_v2": (handle, c_void_p, c_size_t),
    "cublasSetMathMode": (handle, c_int),
    "cublasGemmStridedBatchedEx": (
        handle,
        *[c_int] * 5,
        c_void_p,
        *_MATRIX,
        *_MATRIX,
        c_void_p,
        *_MATRIX,
        *[c_int] * 3,
    ),
}

# The headers' constants that we use.
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
CU_EVENT_DISABLE_TIMING = 2
CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9
CU_STREAM_NON_BLOCKING = 1
CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1
CUDA_ERROR_OUT_OF_MEMORY = 2
CUDA_ERROR_NO_DEVICE = 100
CUDA_ERROR_ILLEGAL_STATE = 401
CUDA_R_32F = 0
CUDA_R_64F = 1
CUDA_R_16F = 2
CUDA_R_16BF = 14
CUBLAS_STATUS_ALLOC_FAILED = 3
CUBLAS_COMPUTE_32F = 68
CUBLAS_COMPUTE_32F_FAST_TF32 = 77
CUBLAS_COMPUTE_64F = 70
CUBLAS_GEMM_DEFAULT = -1
CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16


class CudaError(RuntimeError):
    """A call of the driver or of cuBLAS failed."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Library:
    """Calls functions by name, and raises unless they return success.

    `find` gives the function for a name and its argument types: the real one, or the emulator's.
    """

    def __init__(self, prototypes: dict[str, tuple[Any, ...]], find: Callable[[str, Any], Callable[..., int]]) -> None:
        self._prototypes = prototypes
        self._functions = {name: find(name, types) for name, types in prototypes.items()}

    def call(self, name: str, *arguments: Any) -> None:
        """Call a function. Raises MemoryError if the card is full, and CudaError for any other failure."""
        if code := self._functions[name](*arguments):
            is_driver = "cuGetErrorName" in self._functions
            if code == (CUDA_ERROR_OUT_OF_MEMORY if is_driver else CUBLAS_STATUS_ALLOC_FAILED):
                raise MemoryError(f"the GPU is out of memory in {name}")
            text = c_char_p()
            if is_driver:
                self._functions["cuGetErrorName"](code, ctypes.pointer(text))
            raise CudaError(f"{name} failed with {text.value.decode() if text.value else f'status {code}'}", code)

    def get(self, name: str, *arguments: Any) -> int:
        """Call a function that writes its result through a pointer, which is left out of `arguments`."""
        place, kind = next((n, kind) for n, kind in enumerate(self._prototypes[name]) if hasattr(kind, "contents"))
        result = kind._type_()
        self.call(name, *arguments[:place], ctypes.pointer(result), *arguments[place:])
        return int(result.value or 0)


def _finder(path: str) -> Callable[[str, Any], Callable[..., int]]:
    shared = ctypes.CDLL(path)
    return lambda name, types: ctypes.CFUNCTYPE(c_int, *types)((name, shared))


def load_driver() -> Library:
    """Load the NVIDIA driver. Raises OSError if there is none, and AttributeError if it is very old."""
    return Library(DRIVER, _finder("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))


def has_extra() -> bool:
    """Tell whether the packages of the extra `cuda` are installed."""
    return importlib.util.find_spec("numba_cuda") is not None


def load_cublas() -> Library:
    """Load cuBLAS from its wheel, or else from an installed toolkit."""
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return Library(CUBLAS, _finder(str(load_nvidia_dynamic_lib("cublas").abs_path)))


ELEMENT_TYPES = {"float16": CUDA_R_16F, "bfloat16": CUDA_R_16BF, "float32": CUDA_R_32F, "float64": CUDA_R_64F}
