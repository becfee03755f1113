"""MindSpore's names that can be imported, and refuse to be used (internal).

Libraries import these at the top of files whose other code runs well without them.
"""

import functools
from typing import Any, NoReturn

_ASCEND = "it serves only Ascend"
_SHARDING = "it serves model parallelism, and tensorgraph has data parallelism only"
_SPARSE = "tensorgraph has no sparse tensors"
_SERVER = "tensorgraph has no parameter server"
_RECORDS = "tensorgraph reads and writes no MindRecord or TFRecord files; use GeneratorDataset"
_MEDIA = "tensorgraph's datasets have no text or audio operations; pass a Python function to map"
_PRIVATE = "it is a private part of MindSpore"
_PAIRS = "ranks exchange tensors only in all-reduce, all-gather, reduce-scatter and broadcast"
_NATIVE = "it belongs to MindSpore's C++ core"
_STREAMS = "tensorgraph runs all work on one stream of its own"
_PROFILER = "tensorgraph has its own profiler, debug.profile"

_SPARSE_TENSORS = "COOTensor CSRTensor RowTensor SparseTensor"
_SHARDED_FILES = "build_searched_strategy load_distributed_checkpoint merge_sliced_parameter restore_group_info_list"
_PIPELINES = "GradAccumulationCell MicroBatchInterleaved PipelineCell _VirtualDatasetCell"
_OPERATORS = "ops ops.operations"
_EXCHANGES = "communication.comm_func mint.distributed"

# Each row has modules, their names, and the reason. A name is the same object in all of its modules.
_ROWS = (
    (". common common.sparse_tensor", _SPARSE_TENSORS, _SPARSE),
    ("common.sparse_tensor", "RowTensorInner", _SPARSE),
    ("nn", "SparseTensorDenseMatmul SparseToDense", _SPARSE),
    (_OPERATORS, "SparseTensorDenseMatmul", _SPARSE),
    (_OPERATORS, "NPUAllocFloatStatus NPUClearFloatStatus NPUGetFloatStatus", _ASCEND),
    (_OPERATORS, "NPUClearFloatStatusV2 NPUGetFloatStatusV2 DropoutDoMask DropoutGenMask GetNext", _ASCEND),
    (_OPERATORS, "DynamicGRUV2 DynamicRNN FusedWeightScaleApplyMomentum", _ASCEND),
    ("ops.operations.nn_ops", "IncreFlashAttention PagedAttention PromptFlashAttention", _ASCEND),
    ("ops", "incre_flash_attention prompt_flash_attention", _ASCEND),
    ("ops.auto_generate", "ApplyRotaryPosEmb PagedAttention PagedAttentionMask ReshapeAndCache", _ASCEND),
    ("ops", "ApplyRotaryPosEmb fused_infer_attention_score speed_fusion_attention", _ASCEND),
    ("ops.op_info_register", "op_info_register", _ASCEND),
    ("ops ops.op_info_register", "AiCPURegOp CustomRegOp DataType TBERegOp custom_info_register", _ASCEND),
    ("nn.layer.flash_attention", "FlashAttention", _ASCEND),
    ("nn nn.optim", "thor", _ASCEND),
    ("train.train_thor", "ConvertModelUtils ConvertNetUtils", _ASCEND),
    (_OPERATORS, "AlltoAll NeighborExchange NeighborExchangeV2 Receive Send", _SHARDING),
    ("ops.operations.comm_ops", "_VirtualDataset", _SHARDING),
    (". parallel", "Layout parameter_broadcast reshard shard sync_pipeline_shared_parameters", _SHARDING),
    (". parallel", "get_algo_parameters reset_algo_parameters set_algo_parameters", _SHARDING),
    (". parallel", "merge_pipeline_strategys rank_list_for_transform", _SHARDING),
    (". parallel", "transform_checkpoint_by_rank transform_checkpoints", _SHARDING),
    (". parallel train train.serialization", _SHARDED_FILES, _SHARDING),
    ("nn nn.wrap nn.wrap.cell_wrapper", _PIPELINES, _SHARDING),
    ("nn nn.wrap nn.wrap.grad_reducer", "PipelineGradReducer", _SHARDING),
    ("nn", "AdaSumByDeltaWeightWrapCell AdaSumByGradWrapCell", _SHARDING),
    ("parallel._auto_parallel_context", "auto_parallel_context", _SHARDING),
    ("parallel._transformer.moe", "MoE", _SHARDING),
    ("parallel._cost_model_context", "_set_multi_subgraphs", _SHARDING),
    ("communication communication.management", "create_group destroy_group", _SHARDING),
    ("communication communication.management", "get_group_rank_from_world_rank", _SHARDING),
    ("communication communication.management", "get_world_rank_from_group_rank", _SHARDING),
    ("ops.operations._inner_ops", "Receive Send", _SHARDING),
    ("mint.distributed", "new_group", _SHARDING),
    (_EXCHANGES, "P2POp batch_isend_irecv irecv isend recv send reduce gather_into_tensor scatter_tensor", _PAIRS),
    ("communication.comm_func", "all_to_all_single_with_output_shape all_to_all_with_output_shape", _PAIRS),
    ("mint.distributed", "all_to_all all_to_all_single gather gather_object scatter scatter_object_list", _PAIRS),
    ("hal runtime", "Event Stream StreamCtx current_stream default_stream set_cur_stream", _STREAMS),
    ("_c_expression", "Cell_ MixedPrecisionType init_exec_dataset", _NATIVE),
    ("_c_expression.amp", "create_amp_strategy", f"{_NATIVE}; use amp.auto_mixed_precision"),
    ("_c_dataengine", "BasicTokenizerOperation LookupOperation Vocab", _MEDIA),
    ("dataset.core.datatypes", "mstype_to_detype mstypelist_to_detypelist nptype_to_detype", _NATIVE),
    (_OPERATORS, "Pull Push", _SERVER),
    (". context", "get_ps_context reset_ps_context set_ps_context", _SERVER),
    ("dataset", "MindDataset OBSMindDataset TFRecordDataset", _RECORDS),
    ("mindrecord", "FileReader FileWriter MindPage", _RECORDS),
    (". train train.callback", "SummaryLandscape", "tensorgraph draws no loss landscapes"),
    (". profiler", "Profiler", _PROFILER),
    ("dataset", "TextBaseDataset", _MEDIA),
    ("dataset.audio", "MelSpectrogram Resample ResampleMethod Spectrogram", _MEDIA),
    ("dataset.text dataset.text.transforms", "AddToken Lookup NormalizeForm Truncate Vocab", _MEDIA),
    (". dtype common.dtype", "TensorType", "a dtype is a Type, and Tensor(shape=..., dtype=...) describes a tensor"),
    ("ops.function.random_func", "_get_seed _set_prim_op_user_data", _PRIVATE),
    ("ops.operations._rl_inner_ops", "CudnnGRU", _PRIVATE),
    ("device_context.ascend.op_precision", "conv_allow_hf32 matmul_allow_hf32 precision_mode", _ASCEND),
    ("dataset", "DatasetCache", "tensorgraph has no cache server"),
    ("dataset", "Schema", _RECORDS),
    ("common.seed", "_get_graph_seed", _PRIVATE),
    ("train.callback", "_set_cur_net", _PRIVATE),
    ("train.model", "_StepSync", _PRIVATE),
    ("dataset.engine.datasets", "_set_training_dataset", _PRIVATE),
)

_REASONS = {
    (module.strip("."), name): reason
    for modules, names, reason in _ROWS
    for module in modules.split()
    for name in names.split()
}
_OPERATOR_MODULES = ("ops.operations", "ops.operations.nn_ops", "ops.operations.comm_ops")

# The modules that hold nothing else, and so have no file.
MODULES = """
    common.sparse_tensor mindrecord nn.layer.flash_attention ops.op_info_register parallel._auto_parallel_context
    parallel._cost_model_context profiler train.train_thor
    dataset.audio dataset.text dataset.text.transforms ops.operations._rl_inner_ops dataset.core.datatypes
    device_context.ascend.op_precision
""".split()


class _Refusing(type):
    """The type of a stand-in. That is a class, so that `isinstance`, annotations and subclasses work with it."""

    _message: str

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(cls._message)


def _refuse(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(self._message)


def _accept(self: Any, *args: Any, **kwargs: Any) -> None:
    """Cells make their operators in `__init__`, also those that `construct` calls only on some devices."""


@functools.cache
def _stand_in(name: str, reason: str, is_operator: bool) -> type:
    message = f"{name} is not supported: {reason}"
    members = {"__init__": _accept, "__call__": _refuse} if is_operator else {"__init__": _refuse}
    return _Refusing(name, (), {"_message": message, "__doc__": message, **members})


def stand_in_for(module: str, name: str) -> type | None:
    """Return the stand-in for a name in a module, whose path starts below the package; or None if it has none."""
    if (reason := _REASONS.get((module, name))) is None:
        return None
    in_operations = any((other, name) in _REASONS for other in _OPERATOR_MODULES)
    return _stand_in(name, reason, in_operations and module.startswith("ops"))
