"""Linux's loader: dlopen."""

import ctypes
import os
import sys

from ._library import Library
from ._rules import is_stub, listing

assert sys.platform != "win32"

SYSTEM_SEARCH = (
    "dlopen, which tries RPATH, LD_LIBRARY_PATH, the ldconfig cache and the default folders"
)
DRIVER_ADVICE = (
    "It comes with the NVIDIA driver; no wheel or toolkit has it.",
    "  - `ldconfig -p | grep {stem}` shows whether the system knows it. If not, install the driver.",
    "  - In a container, start it with `--gpus all` and the NVIDIA Container Toolkit.",
    "  - Under WSL, install the driver on Windows, not inside Linux; it appears in /usr/lib/wsl/lib.",
)

_RTLD_DI_LINKMAP, _RTLD_DI_ORIGIN = 2, 6
_PATH_MAX = 4096
_LINKERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


def handles(names: list[str]) -> dict[str, int]:
    """Those of *names* that are in the process."""
    # Asking for a name that is not loaded searches the disk, which is slow with a long LD_LIBRARY_PATH.
    mapped = _mapped_files()
    found = {}
    for name in names:
        if mapped is None or os.fsencode(f"/{name.partition('.so')[0]}") in mapped:
            try:
                found[name] = ctypes.CDLL(name, os.RTLD_NOLOAD)._handle
            except OSError:
                continue
    return found


def path_of(handle: int) -> str:
    origin = ctypes.create_string_buffer(_PATH_MAX)
    ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(handle), _RTLD_DI_ORIGIN, origin)
    return _tidy(os.path.join(os.fsdecode(origin.value), os.path.basename(_opened_as(handle))))


def find(library: Library, name: str, needs_path: bool) -> str | None:
    """What to load for the system's *name*: the name itself will do, unless the file has to be read first."""
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError as error:
        if str(error).startswith(
            name
        ):  # for a file that exists but is not loaded, dlopen gives no reason
            return None
    return (needs_path and locate(name)) or name


def locate(name: str) -> str | None:
    """Where the system finds *name*, whatever this process has loaded.

    As under ldd, the child is the dynamic linker, which lists what it would map and exits. It runs no code of the
    library or of this program, so a frozen application is as safe as a script.
    """
    import subprocess

    environment = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": name}
    try:
        linker = ctypes.CDLL(_LINKERS[os.uname().machine], os.RTLD_NOLOAD)._handle
        command = [_opened_as(linker), os.path.realpath("/proc/self/exe")]
        trace = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        ).stdout
    except (OSError, KeyError):
        return None
    path = os.fsdecode(trace).partition(f"\t{name} => ")[2].partition(" (0x")[0]
    return _tidy(path) if os.path.isfile(path) else None


def load(library: Library, path: str) -> int:
    """Symbols are global, because bindings look them up with dlsym(RTLD_DEFAULT)."""
    return ctypes.CDLL(
        path, os.RTLD_NOW | os.RTLD_GLOBAL | (os.RTLD_DEEPBIND if library.deepbind else 0)
    )._handle


def prepare(library: Library, name: str, path: str) -> None:
    """Make sure that the library will find what it opens later by bare name."""
    if not library.companions:
        return
    from fnmatch import filter as matching

    folder = os.path.dirname(os.path.realpath(path))
    files = [file for pattern in library.companions for file in matching(listing(folder), pattern)]
    # A shared folder such as /usr/lib may hold the companions of several versions.
    own_version = f".so.{name.partition('.so.')[2]}."
    for file in [file for file in files if own_version in f"{file}."] or files:
        ctypes.CDLL(os.path.join(folder, file))


def hints(library: Library) -> list[str]:
    """What lies near the system's search path but cannot be used."""
    names = {f"{name.partition('.so')[0]}.so" for name in library.names}
    paths = (locate(name) for name in sorted(names) if find(library, name, needs_path=False))
    return [
        f"{path} is a link-time stub, which cannot run anything."
        for path in paths
        if path and is_stub(path)
    ]


def _opened_as(handle: int) -> str:
    """The path in the handle's link_map, of which it is the second field. It may be relative."""
    link_map = ctypes.POINTER(ctypes.c_char_p)()
    ctypes.CDLL("libdl.so.2").dlinfo(
        ctypes.c_void_p(handle), _RTLD_DI_LINKMAP, ctypes.byref(link_map)
    )
    return os.fsdecode(link_map[1])


def _mapped_files() -> bytes | None:
    try:
        with open("/proc/self/maps", "rb") as maps:
            return maps.read()
    except OSError:
        return None


def _tidy(path: str) -> str:
    """RUNPATHs like $ORIGIN/../../cublas/lib leave dots in a path."""
    folder, file = os.path.split(path)
    return (
        path if folder == os.path.abspath(folder) else os.path.join(os.path.realpath(folder), file)
    )
