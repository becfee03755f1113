"""The version of MindSpore whose API tensorgraph follows. Libraries choose their code by it."""

__version__ = "2.6.0"
