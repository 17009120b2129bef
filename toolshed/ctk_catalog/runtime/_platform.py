"""What differs by platform: the system's loader, and how an installation is laid out."""

from __future__ import annotations

import os
import sys

if sys.platform == "win32":
    from . import _windows

    native = _windows  # both modules have one interface
    CONDA_FOLDER = "Library"
    PLAIN_FOLDERS: tuple[str, ...] = ("", "bin/x86_64", "bin/x64", "bin/arm64", "bin")
    NESTED_ROOTS: tuple[str, ...] = ()
else:
    from . import _linux

    native = _linux
    CONDA_FOLDER = ""
    PLAIN_FOLDERS = ("", "lib64", "lib")
    # lib64 is only a link into one of these, and a copied or cross toolkit may lack the link.
    NESTED_ROOTS = ("targets/x86_64-linux", "targets/sbsa-linux", "targets/aarch64-linux")


def absolute(path: str) -> str:
    """Return the absolute form of *path*. Below a deleted current folder, it leads nowhere."""
    try:
        return os.path.abspath(path)
    except OSError:
        return os.path.join("/(deleted current folder)", path)


def real_path(path: str) -> str:
    """Return *path* with its links resolved. A bare name that stands for a path is left alone."""
    return os.path.realpath(path) if os.path.isabs(path) else path


def below(root: str, relative: str) -> str:
    """Join *root* and a folder as the catalog writes it, with forward slashes."""
    return os.path.join(root, relative.replace("/", os.sep)) if relative else root


def above(folder: str, relative: str) -> str | None:
    """Undo below(). Return None if *folder* does not end in *relative*."""
    tail = os.path.normcase(below(os.sep, relative))
    if not os.path.normcase(folder).endswith(tail):
        return None
    return folder[: -len(tail)] or os.sep


def toolkit_root(folder: str, anchors: tuple[str, ...]) -> str | None:
    """Return the root of the toolkit in which *folder* is one of the *anchors*."""
    for anchor in anchors:
        root = above(folder, anchor)
        if root is None:
            continue
        for nested in NESTED_ROOTS:
            root = above(root, nested) or root
        return root
    return None


def toolkit_folders(root: str, anchors: tuple[str, ...]) -> list[str]:
    """Return the folders that the *anchors* stand for in the toolkit at *root*."""
    folders = []
    for nested in ("", *NESTED_ROOTS):
        base = below(root, nested)
        if not nested or os.path.isdir(base):
            folders += [below(base, anchor) for anchor in anchors]
    return folders


def is_stub(path: str) -> bool:
    """Tell whether *path* is a link-time stub. It has the real SONAME, so only its folder tells."""
    return os.path.basename(os.path.dirname(os.path.realpath(path))) == "stubs"


def listing(folder: str) -> list[str]:
    """Return the names in *folder*, sorted, or none if it cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []
