"""How a layer would be divided among devices. Only the undivided layer is supported."""

from ...operators.arguments import positive


def _undivided(count: int, name: str) -> int:
    if positive(count, name) != 1:
        raise NotImplementedError(f"{name}={count} is not supported: tensorgraph has data parallelism only")
    return count


class OpParallelConfig:
    """The numbers of devices that share the batch, and that share a weight."""

    def __init__(self, data_parallel: int = 1, model_parallel: int = 1) -> None:
        self.data_parallel = positive(data_parallel, "data_parallel")
        self.model_parallel = _undivided(model_parallel, "model_parallel")


class MoEParallelConfig(OpParallelConfig):
    """Like `OpParallelConfig`, with the number of devices that share the experts."""

    def __init__(self, data_parallel: int = 1, model_parallel: int = 1, expert_parallel: int = 1) -> None:
        super().__init__(data_parallel, model_parallel)
        self.expert_parallel = _undivided(expert_parallel, "expert_parallel")
        self.dpmp = OpParallelConfig(data_parallel, model_parallel)


def _check_config(config: OpParallelConfig) -> None:
    _undivided(config.model_parallel, "model_parallel")


default_dpmp_config = OpParallelConfig()
