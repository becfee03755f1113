"""The converters of `amp`, at their other import path."""

from ..amp import auto_mixed_precision, build_train_network, custom_mixed_precision, get_black_list, get_white_list

__all__ = ["auto_mixed_precision", "build_train_network", "custom_mixed_precision", "get_black_list", "get_white_list"]
