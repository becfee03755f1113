"""The names that programs import from MindSpore's native extension."""


class security:  # noqa: N801
    """Options of MindSpore's hardened build."""

    @staticmethod
    def enable_security() -> bool:
        """Return False: no feature is switched off."""
        return False


class MSContext:
    """The native context, which libraries ask for the kind of their Ascend chip."""

    @classmethod
    def get_instance(cls) -> "MSContext":
        """Return the context."""
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Return "", since there is no such chip."""
        return ""
