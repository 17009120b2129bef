"""What a load returns, raises or warns of."""

import sys


class LoadedDL:
    """A library that is in the process, and stays there."""

    def __init__(
        self,
        abs_path: str,
        was_already_loaded_from_elsewhere: bool,
        _handle_uint: int,
        found_via: str,
        cuda_major: int | None = None,
    ) -> None:
        self.abs_path = abs_path
        self.was_already_loaded_from_elsewhere = was_already_loaded_from_elsewhere
        self._handle_uint = _handle_uint  # from dlopen or LoadLibrary
        self.found_via = found_via
        self.cuda_major = cuda_major  # None for the driver, and where it cannot be told

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoadedDL) and vars(self) == vars(other)

    def __repr__(self) -> str:
        fields = [f"{field}={value!r}" for field, value in vars(self).items()]
        return f"LoadedDL({', '.join(fields)})"


class DynamicLibNotFoundError(RuntimeError):
    """No copy of the library could be loaded. The message says what was tried and what to do.

    `kind` gives the cause for code to read: "not-found", "not-loadable", "name-clash" or
    "no-driver", and in the subclasses "not-available" and "unknown-name".
    """

    kind = "not-found"

    def __init__(self, *args: object, kind: str | None = None) -> None:
        super().__init__(*args)
        if kind is not None:
            self.kind = kind


class DynamicLibNotAvailableError(DynamicLibNotFoundError):
    """The library does not exist for this operating system."""

    kind = "not-available"


class DynamicLibUnknownError(DynamicLibNotFoundError):
    """The catalog has no library of that name."""

    kind = "unknown-name"


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Issue a warning that points at the caller's line, however deep the search has gone."""
    import warnings

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), category, stacklevel=level)


def printable(text: str) -> str:
    """Return *text* with the line breaks and terminal escapes that a path may hold spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
