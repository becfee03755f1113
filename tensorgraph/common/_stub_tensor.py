"""MindSpore's class for a result that is not computed yet."""


class StubTensor:
    """Libraries test for this class and add methods to it. Every result is a Tensor here, so it has no instances."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("StubTensor is not supported: every operator returns a Tensor")
