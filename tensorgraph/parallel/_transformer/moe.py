"""The settings of a mixture of experts. Only one expert, which is a plain layer, is supported."""

from typing import Any


class MoEConfig:
    """The number of experts."""

    def __init__(self, expert_num: int = 1) -> None:
        self.expert_num = expert_num
        _check_moe_config(self)


def _check_moe_config(moe_config: MoEConfig, parallel_config: Any = None) -> None:
    if moe_config.expert_num != 1:
        raise NotImplementedError(f"expert_num={moe_config.expert_num} is not supported: there is only one expert")


default_moe_config = MoEConfig()
