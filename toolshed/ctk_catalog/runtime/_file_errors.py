"""What the finders raise or warn of."""


class StaticLibNotFoundError(RuntimeError):
    """No copy of the static library was found. The message says what was tried and what to do."""


class BitcodeLibNotFoundError(RuntimeError):
    """No copy of the bitcode library was found. The message says what was tried and what to do."""


class UnsupportedBinaryError(ValueError):
    """The catalog has no program of the name in `utility`."""

    def __init__(self, message: str, utility: str = "") -> None:
        super().__init__(message)
        self.utility = utility


class UnsupportedArchError(RuntimeError):
    """This Windows Python is of an architecture that NVIDIA ships no files for."""

    def __init__(self, platform_tag: str) -> None:
        super().__init__(platform_tag)
        self.platform_tag = platform_tag

    def __str__(self) -> str:
        return f"This Python is built for {self.platform_tag}. Use one for win-amd64 or win-arm64."


class VariablesDifferWarning(RuntimeWarning, UserWarning):
    """CUDA_PATH and CUDA_HOME differ. Filters for the loader or for cuda-pathfinder match this."""
