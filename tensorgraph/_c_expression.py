"""The one name that programs import from MindSpore's native extension."""


class security:  # noqa: N801
    """Options of MindSpore's hardened build."""

    @staticmethod
    def enable_security() -> bool:
        """Return False: no feature is switched off."""
        return False
