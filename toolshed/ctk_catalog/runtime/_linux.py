"""Linux's loader: dlopen.

It is called through _ctypes, which ctypes.CDLL only wraps. Importing ctypes takes longer than the
rest of a load, and PyInstaller replaces CDLL with a class that rewords dlopen's errors.
"""

from __future__ import annotations

import _ctypes
import os
import sys

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ._library import Library

SYSTEM_SEARCH = (
    "dlopen, which tries RPATH, LD_LIBRARY_PATH, the ldconfig cache and the default folders"
)


def handles(names: Iterable[str]) -> dict[str, int]:
    """Return a handle for each of *names* that is in the process, and keep it from unloading."""
    # Asking for a name that is not loaded searches the disk, and so is worth avoiding.
    mapped = _mapped_stems()
    found = {}
    for name in names:
        if mapped is None or name.partition(".so")[0] in mapped:
            try:
                found[name] = _ctypes.dlopen(name, os.RTLD_NOLOAD)
            except OSError:
                continue
    return found


def path_of(handle: int) -> str:
    """Return the file that a handle was opened from."""
    from . import _linker

    return _linker.path_of(handle)


def system_has(library: Library, name: str) -> bool:
    """Tell whether the system's search finds a file of that name, be it sound or not."""
    try:
        _ctypes.dlopen(name, os.RTLD_NOLOAD)
    except OSError as error:
        # A file that exists is named by its path or, if it is merely not loaded, not at all.
        return not str(error).startswith(name)
    return True


def system_copies(library: Library, names: list[str], needs_path: bool) -> Iterator[dict[str, str]]:
    """Yield the path of each of *names*, for one folder of the system's search after another.

    The ldconfig cache and the default folders come last, as one. Learning a path from them takes
    a process, so there the name stands for the path unless the caller *needs_path*.
    """
    names = [name for name in names if system_has(library, name)]
    if not names:
        return
    from . import _linker

    hidden: set[str] = set()  # names that dlopen would not take from the cache
    for folder in _linker.folders_before_cache():
        paths = {name: os.path.join(folder, name) for name in names}
        files = {name: path for name, path in paths.items() if os.path.isfile(path)}
        hidden.update(files)
        yield files
    cached = {}
    for name in names:
        path = _linker.locate(name) if needs_path or name in hidden else None
        if path or name not in hidden:
            cached[name] = path or name
    yield cached


def locate(name: str) -> str:
    """Start a process to learn the path of a bare name, which Windows' search never leaves."""
    from . import _linker

    return _linker.locate(name) or name


def system_files() -> list[str]:
    """Return every file within reach of the system's search. This only serves to explain."""
    from . import _linker

    return _linker.all_files()


def load(library: Library, path: str) -> int:
    """Open the file with global symbols, because bindings look them up with dlsym(RTLD_DEFAULT)."""
    mode = os.RTLD_NOW | os.RTLD_GLOBAL
    if library.deepbind:
        mode |= os.RTLD_DEEPBIND
    return _ctypes.dlopen(path, mode)


def prepare(library: Library, name: str, path: str) -> list[str]:
    """See to it that the library will find what it opens later by bare name. Return warnings."""
    if not library.companions:
        return []
    from ._companions import load_companions

    return load_companions(library, name, path)


def _mapped_stems() -> str | None:
    """Return the names of the libraries in the process, each up to its `.so`, as one text."""
    try:
        with open("/proc/self/maps", "rb", buffering=0) as maps:
            pieces = maps.read().decode("latin-1").split(".so")
    except OSError:
        return None
    return " ".join({piece.rpartition("/")[2] for piece in pieces})
