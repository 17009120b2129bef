"""Where a member will lie once it is installed, and what that says of a DLL that cannot be opened."""

import re
from collections.abc import Container

_WHEEL_DATA = re.compile(r"\A[^/]+\.data/(purelib|platlib)(/|\Z)")
_REDIST_TOP = re.compile(r"\A(.*/)?[^/]+-archive(/|\Z)")
_COMPONENT = r"\A([^/]+/)*?(cuda_|lib)[a-z]\w*(/|\Z)"
_WRAPPERS = {
    "linux": re.compile(rf"{_COMPONENT}|\Abuilds(/|\Z)"),
    # A Windows component has one more level, its package.
    "windows": re.compile(
        rf"{_COMPONENT}((?!(bin|lib|lib64|extras)(/|\Z))[^/]+(/|\Z))?", re.IGNORECASE
    ),
}
_LINKED_AS_LIB64 = re.compile(r"\Atargets/[^/]+/lib\Z")
_ARCH_WORD = re.compile(
    r"(?<![a-z0-9])(?:(arm64|aarch64)|x64|x86_64|amd64)(?![a-z0-9])", re.IGNORECASE
)


def place(folder: str, system: str, in_wheel: bool) -> tuple[str, str]:
    """The folder below site-packages or below the toolkit's root, and which of the two it is."""
    if in_wheel:
        return _WHEEL_DATA.sub("", folder), "wheel"
    folder = _WRAPPERS[system].sub("", _REDIST_TOP.sub("", folder), count=1)
    return _LINKED_AS_LIB64.sub("lib64", folder), "toolkit"


def listed_arch(path: str, archive_name: str, has_x64_twin: bool) -> str:
    """A listed DLL's architecture: what its folders say, else what is left over, else what the archive's name says."""
    if arch := _named_arch(path.rpartition("/")[0]):
        return arch
    # From 13.4 on, nvvm/bin holds the Arm64 DLL and nvvm/bin/x64 the other.
    return "aarch64" if has_x64_twin else _named_arch(archive_name) or "x86_64"


def has_x64_twin(folder: str, file: str, installed_paths: Container[str]) -> bool:
    return f"{folder}/x64/{file}".lower() in installed_paths


def _named_arch(text: str) -> str | None:
    words = _ARCH_WORD.findall(text)
    return ("aarch64" if words[-1] else "x86_64") if words else None
