"""CTK release numbers: as typed, as found in a name, and as printed."""

import re
from collections.abc import Iterable

from .errors import Error

# (13, 1, 1) is a toolkit release. (13,) stands for the separately packaged libraries built for CUDA 13.
Release = tuple[int, ...]

_TYPED = re.compile(
    r"(?:v|cu|cuda[-_ ]?)?([0-9]{1,3})(?:\.([0-9]{1,2})(?:\.([0-9]{1,2})(?:\.0)?)?)?", re.IGNORECASE
)
_IN_NAME = re.compile(
    r"(?<![0-9])(?<![0-9]\.)([1-9][0-9])\.([0-9]{1,2})\.([0-9]{1,2})(?:\.0)?(?!\.?[0-9])"
)
# Wheels and redist archives carry their component's version, which only looks like a release.
_COMPONENT_FILE = re.compile(r"-archive\b|-py[23]|^nvidia_[a-z0-9_]+-[0-9]", re.IGNORECASE)


def parse(text: str) -> Release:
    """A release, or its first one or two numbers."""
    if not (match := _TYPED.fullmatch(text.strip())):
        raise Error(f"{text!r} is not a CUDA release; write it like 13.1.1.")
    return tuple(int(number) for number in match.groups() if number is not None)


def parse_exact(text: str) -> Release:
    """One release; 13.1 is 13.1.0, as NVIDIA uses it."""
    release = parse(text)
    if len(release) == 1:
        raise Error(f"{text!r} is a whole CUDA major; name one release, like {release[0]}.0.1.")
    return (*release, 0)[:3]


def in_name(name: str) -> Release | None:
    match = None if _COMPONENT_FILE.search(name) else _IN_NAME.search(name)
    return tuple(map(int, match.groups())) if match else None


def is_toolkit(release: Release) -> bool:
    return len(release) == 3


def label(release: Release) -> str:
    return f"cu{release[0]}" if len(release) == 1 else ".".join(map(str, release))


def matching(text: str, recorded: Iterable[Release]) -> list[Release]:
    """The recorded releases that begin with the numbers in *text*, oldest first; none is an error."""
    prefix, known = parse(text), sorted(set(recorded))
    if found := [release for release in known if release[: len(prefix)] == prefix]:
        return found
    series = dict.fromkeys(label(release[:2]) for release in known if is_toolkit(release))
    raise Error(f"No release {text} is recorded. The evidence has: {', '.join(series) or 'none'}.")
