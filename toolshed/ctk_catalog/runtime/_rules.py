"""The platform's search rules: where libraries lie, and which files may be one."""

import os
import sys

if sys.platform == "win32":
    # The interpreter's own architecture, which under emulation is not the computer's.
    MACHINE = 0xAA64 if "(ARM64)" in sys.version else 0x8664 if "(AMD64)" in sys.version else 0x14C
    CONDA_FOLDER = "Library"
    PLAIN_FOLDERS: tuple[str, ...] = ("", "bin/x86_64", "bin/x64", "bin/arm64", "bin")
    NESTED_ROOTS: tuple[str, ...] = ()
else:
    MACHINE = {"x86_64": 62, "aarch64": 183}.get(os.uname().machine)
    CONDA_FOLDER = ""
    PLAIN_FOLDERS = ("", "lib64", "lib")
    # lib64 is only a link into one of these, and a copied or cross toolkit may lack the link.
    NESTED_ROOTS = ("targets/x86_64-linux", "targets/sbsa-linux", "targets/aarch64-linux")


def below(root: str, relative: str) -> str:
    return os.path.join(root, *relative.split("/")) if relative else root


def above(folder: str, relative: str) -> str | None:
    """The inverse of below(); None if *folder* does not end in *relative*."""
    tail = os.path.normcase(below(os.sep, relative))
    return folder[: -len(tail)] or os.sep if os.path.normcase(folder).endswith(tail) else None


def toolkit_root(folder: str, anchors: tuple[str, ...]) -> str | None:
    """The root of the toolkit in which *folder* is one of the *anchors*."""
    root = next(filter(None, (above(folder, anchor) for anchor in anchors)), None)
    return root and next(filter(None, (above(root, nested) for nested in NESTED_ROOTS)), root)


def toolkit_folders(root: str, anchors: tuple[str, ...]) -> list[str]:
    nested = [
        folder
        for folder in (below(root, nested) for nested in NESTED_ROOTS)
        if os.path.isdir(folder)
    ]
    return [below(each, anchor) for each in (root, *nested) for anchor in anchors]


def installer_components(root: str) -> list[str]:
    """An unpacked installer holds each component as a small toolkit of its own."""
    top = next(filter(os.path.isdir, [below(root, "builds")]), root)
    names = (
        name
        for name in listing(top)
        if name.startswith(("cuda_", "lib")) and name not in PLAIN_FOLDERS
    )
    components = [below(top, name) for name in names]
    if sys.platform == "win32":  # one more level, the package
        components = [
            below(component, name) for component in components for name in listing(component)
        ]
    return list(filter(os.path.isdir, components))


def unversioned(name: str) -> str | None:
    """The one other file name under which a wheel, which cannot hold links, may keep the library."""
    stem, suffix, _ = name.partition(".so.")
    return f"{stem}.so" if suffix else None


def is_stub(path: str) -> bool:
    """A stub has the real library's SONAME, so only its folder tells."""
    return os.path.basename(os.path.dirname(os.path.realpath(path))) == "stubs"


def listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
