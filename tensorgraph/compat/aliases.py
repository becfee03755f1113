"""MindSpore's further names for what we have (internal).

Some are private, and some are only imported by the file from which programs take them. Each is found when it is first
asked for, so none costs an import.
"""

_DATASET = "dataset"
_NN_FUNC = "ops.function.nn_func"
_OPERATORS = "ops ops.operations"
_TEXT = "dataset.text dataset.text.transforms"

# Each row has modules, their names, and our module that holds those. `theirs=ours` tells of a name that differs.
_ROWS = (
    ("_c_expression.amp", "AmpLevel", "_c_expression"),
    ("common common._grad_function", "_Function", "common._function"),
    (_DATASET, "BatchDataset=Batch", "dataset._batching"),
    (_DATASET, "BucketBatchByLengthDataset=Buckets PaddedBatchDataset=PaddedBatch", "dataset._padding"),
    (_DATASET, "ConcatDataset=Concat FilterDataset=Filter MapDataset=Map RepeatDataset=Repeat", "dataset._stages"),
    (_DATASET, "ShuffleDataset=Shuffle ZipDataset=Zip", "dataset._stages"),
    (f"{_DATASET} dataset.engine.iterators", "DictIterator TupleIterator", "dataset.iterators"),
    ("dataset.transforms.transforms", "PyTensorOperation TensorOperation", "_c_dataengine"),
    (_TEXT, "TextTensorOperation", "_c_dataengine"),
    (_TEXT, "Implementation", "dataset"),
    ("mint ops", "Tensor", ""),
    (_NN_FUNC, "_get_cache_prim", "ops._primitive_cache"),
    (_NN_FUNC, "_innner_log_softmax=log_softmax linear=dense", "ops"),
    (_NN_FUNC, "avg_pool2d_ext=avg_pool2d pad_ext=pad", "mint.nn.functional"),
    (_NN_FUNC, "_check_attn_mask_shape _check_kpm_shape _check_qkv_shape _inner_dropout _inner_pad", "nn._multihead"),
    (_NN_FUNC, "_in_projection _in_projection_packed multi_head_attention_forward", "nn._multihead"),
    ("train.amp", "AMP_BLACK_LIST AMP_WHITE_LIST _OutputTo16 _OutputTo32 _auto_black_list", "train._for_libraries"),
    ("train.serialization", "_load_dismatch_prefix_params _update_param", "train._for_libraries"),
    ("train.serialization", "_exec_save _parse_ckpt_proto", "train._for_libraries"),
    (". dtype common.dtype", "cdouble=complex128 cfloat=complex64 float=float32 int=int32 long=int64", "dtype"),
    ("dtype", "complex_type float_type int_type number_type uint_type", "common.dtype"),
    ("train._utils", "_make_directory", "train._for_libraries"),
    ("device_context.ascend", "device_count=_ascend_count is_available=_has_ascend", "hal"),
    ("device_context.cpu", "device_count=_cpu_count is_available=_has_cpu", "hal"),
    ("device_context.gpu", "device_count=_gpu_count is_available=_has_gpu", "hal"),
    ("device_context.gpu.op_precision", "conv_allow_tf32=_conv_allow_tf32 matmul_allow_tf32=_matmul_allow_tf32", "hal"),
    (". train", "DatasetHelper connect_network_with_dataset", "train.dataset_helper"),
    (_NN_FUNC, "_interploate_ext_make_tuple _interpolate_ext_scale_factor_convert_size", "ops._for_libraries"),
    ("nn nn.layer.basic", "Linear", "mint.nn"),
    ("ops ops.composite", "add_flags", "ops._for_libraries"),
    ("ops ops.functional", "mixed_precision_cast", "ops._for_libraries"),
    (_OPERATORS, "ScalarCast", "ops._for_libraries"),
    (_OPERATORS, "Gelu=GeLU FastGelu=FastGeLU", "ops"),
    ("ops.operations", "identity", "ops"),
    ("ops", "C=composite F=functional P=operations", "ops"),
    ("ops", "flash_attention_score", "ops._flash_attention"),
    ("ops.auto_generate ops.operations.nn_ops", "FlashAttentionScore", "ops._flash_attention"),
    ("nn", "no_init_parameters", "nn.utils"),
    (".", "empty_cache launch_blocking set_cpu_affinity set_memory synchronize", "runtime"),
    ("dataset train.model train.serialization", "context", ""),
    ("train.model", "ParallelMode", ""),
    ("train.model", "DatasetHelper connect_network_with_dataset", "train.dataset_helper"),
    ("train.model", "_transfer_tensor_to_tuple", "train._for_libraries"),
    ("communication communication.management", "HCCL_WORLD_COMM_GROUP=WORLD", "operators.distributed.mpi"),
    ("communication communication.management", "NCCL_WORLD_COMM_GROUP=WORLD", "operators.distributed.mpi"),
)

# The modules that hold nothing else, and so have no file.
MODULES = """
    _c_expression.amp common._grad_function dataset.engine.iterators device_context device_context.ascend
    device_context.cpu device_context.gpu device_context.gpu.op_precision train._utils
""".split()

_PLACES = {
    (module.strip("."), name.partition("=")[0]): (home, name.rpartition("=")[2])
    for modules, names, home in _ROWS
    for module in modules.split()
    for name in names.split()
}


def place_of(module: str, name: str) -> tuple[str, str] | None:
    """Return our module, below the package, and our name for a name in a module; or None if it is no alias."""
    return _PLACES.get((module.partition(".")[2], name))
