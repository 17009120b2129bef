"""Where a member will lie once it is installed, and what that says of a DLL that is only listed."""

import re

from ..model.binary import Layout
from ..model.platform import Arch, System

VERSION_FILES = ("version.json", "builds/version.json", "CUDAToolkit/version.json")
ARCHIVE_FILE = re.compile(
    r".*\.(whl|conda|deb|rpm|run|zip|7z|rar|iso|msi|cab|tar|t[gbx]z|gz|xz|bz2|zst|lz4|lzma|[0-9]{3})",
    re.IGNORECASE | re.DOTALL,
)

_DOCUMENTS = re.compile(r"(.*/)?share/(doc|man|info)/.*\.gz", re.DOTALL)

# Where a deb or rpm of NVIDIA's, one of Debian's, and a conda package for Windows have their root.
_ROOT = re.compile(r"\A(usr/local/cuda[^/]*|usr/lib/(cuda|nvidia-cuda-toolkit)|usr|Library)(/|\Z)")
_MULTIARCH = re.compile(r"\A(lib|include)/\w+-linux-gnu")
_WHEEL_DATA = re.compile(r"\A[^/]+\.data/(purelib|platlib)(/|\Z)")
_REDIST_TOP = re.compile(r"\A(.*/)?[^/]+-archive(/|\Z)")
_COMPONENT = r"\A((?!(include|bin|lib64)/)[^/]+/)*?(cuda_|lib(?!device))[a-z]\w*(/|\Z)"
_PACKAGE = r"(?!(bin|lib|lib64|extras)(/|\Z))[^/]+(/|\Z)"
# The folders that an installer wraps around the installed ones.
_WRAPPERS = {
    System.LINUX: re.compile(rf"{_COMPONENT}|\Abuilds(/|\Z)"),
    System.WINDOWS: re.compile(rf"{_COMPONENT}({_PACKAGE})?", re.IGNORECASE),
}
_LINKED_AS_LIB64 = re.compile(r"\Atargets/[^/]+/lib\Z")


def is_nested_archive(path: str) -> bool:
    """Tell whether a member is an archive, other than a compressed page of documentation."""
    return bool(ARCHIVE_FILE.fullmatch(path) and not _DOCUMENTS.fullmatch(path))


def installed_folder(folder: str, system: System, layout: Layout) -> str:
    """Return where a member's folder ends up, below site-packages or below the toolkit's root."""
    if layout is Layout.WHEEL:
        return _WHEEL_DATA.sub("", folder)
    if _ROOT.match(folder):
        folder = _MULTIARCH.sub(r"\1", _ROOT.sub("", folder))
    else:
        folder = _REDIST_TOP.sub("", folder)
        folder = _WRAPPERS[system].sub("", folder, count=1)
    return _LINKED_AS_LIB64.sub("lib64", folder)


def listed_arch(folder: str, archive_name: str, has_x64_twin: bool) -> Arch:
    """Return a listed DLL's architecture, from its folder, its twin or else the archive's name."""
    if arch := Arch.named_in(folder):
        return arch
    if has_x64_twin:  # from 13.4 on, nvvm/bin holds the Arm64 DLL and nvvm/bin/x64 the other
        return Arch.AARCH64
    return Arch.named_in(archive_name) or Arch.X86_64
