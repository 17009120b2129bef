"""Windows' loader: LoadLibraryExW, under whatever search policy the process has."""

import ctypes
import os
import sys

from ._headers import read_header
from ._library import Library
from ._rules import MACHINE, listing, toolkit_root

assert sys.platform == "win32"

SYSTEM_SEARCH = (
    "LoadLibraryExW, which tries System32, os.add_dll_directory and, for a toolkit library, PATH"
)
DRIVER_ADVICE = (
    "It comes with the NVIDIA driver; no wheel or toolkit has it.",
    "  - `nvidia-smi` shows whether the driver works. If not, install it.",
    "  - In a container or virtual machine, pass the GPU through.",
)

_PROCESS_POLICY = (
    0  # searches PATH, unless the process is packaged or has called SetDefaultDllDirectories
)
_MAP_ONLY = 0x1  # DONT_RESOLVE_DLL_REFERENCES: none of the DLL's code runs
_OWN_FOLDER, _SYSTEM32, _DEFAULT_FOLDERS = 0x100, 0x800, 0x1000
_MODULE_NOT_FOUND = 126
_LONGEST_PATH = 32768
_LOCATE = """
import ctypes, sys
dll, path = ctypes.WinDLL(sys.argv[1], winmode=1), ctypes.create_unicode_buffer(32768)
ctypes.windll.kernel32.GetModuleFileNameW(ctypes.c_void_p(dll._handle), path, len(path))
sys.stdout.buffer.write(path.value.encode(errors="surrogatepass"))
"""

# A private instance, so that these prototypes do not change those of ctypes.windll for other code.
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.LoadLibraryExW.restype = ctypes.c_void_p
_added_folders: set[str] = set()


def handles(names: list[str]) -> dict[str, int]:
    """Those of *names* that are in the process. Each gains a reference, so that nobody can unload it."""
    handle = ctypes.c_void_p()
    return {
        name: handle.value or 0
        for name in names
        if _kernel32.GetModuleHandleExW(0, name, ctypes.byref(handle))
    }


def path_of(handle: int) -> str:
    path = ctypes.create_unicode_buffer(_LONGEST_PATH)
    _kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
    return os.path.normpath(path.value)


def find(library: Library, name: str, needs_path: bool) -> str | None:
    """What to load for the system's *name*: always a path, which keeps its imports out of the current folder too."""
    if not library.in_driver:
        return locate(name)
    path = _peek(name, _SYSTEM32) or _peek(name, _DEFAULT_FOLDERS)
    # prepare() may have added a folder that was itself found on PATH.
    return path if path and os.path.dirname(path) not in _added_folders else None


def locate(name: str) -> str | None:
    """Where the system finds *name*, past a copy that is loaded, in the current folder or of another architecture."""
    path = _peek(name, _PROCESS_POLICY)
    if path is None:
        is_hidden = ctypes.get_last_error() != _MODULE_NOT_FOUND
    else:
        is_hidden = bool(handles([name])) or (os.path.isfile(name) and os.path.samefile(name, path))
    if is_hidden:
        path = _locate_in_child(name)
    return path or _peek(name, _DEFAULT_FOLDERS)


def load(library: Library, path: str) -> int:
    if handle := _kernel32.LoadLibraryExW(path, None, _OWN_FOLDER | _DEFAULT_FOLDERS):
        return int(handle)
    code = ctypes.get_last_error()
    reason = f"error {code}, {ctypes.FormatError(code).rstrip('.')}"
    if code == _MODULE_NOT_FOUND:  # which Windows does not name
        elsewhere = (
            name for name in read_header(path).needed if not os.path.isfile(_beside(path, name))
        )
        reason += "".join(
            f"; {name} is missing" for name in elsewhere if not _peek(name, _DEFAULT_FOLDERS)
        )
    raise OSError(reason)


def prepare(library: Library, name: str, path: str) -> None:
    """Make sure that the library will find what it opens later by bare name."""
    folder = os.path.dirname(path)
    if library.add_dll_directory and folder not in _added_folders:
        # A bare name is looked up on PATH in an ordinary process, and in the added folders in a restricted one.
        os.add_dll_directory(folder)
        if folder not in _path_entries():
            os.environ["PATH"] = os.pathsep.join(filter(None, (os.environ.get("PATH"), folder)))
        _added_folders.add(folder)


def hints(library: Library) -> list[str]:
    """What lies on PATH but cannot be used. This walk only explains: nothing it finds is loaded."""
    folders = filter(
        os.path.isabs, (os.path.normpath(entry.strip('"')) for entry in _path_entries())
    )
    for path in (os.path.join(folder, name) for folder in folders for name in library.names):
        if read_header(path).machine != MACHINE or find(
            library, os.path.basename(path), needs_path=True
        ):
            continue
        if library.in_driver:
            return [f"{path} is on PATH, but a driver DLL is never taken from there."]
        folder = os.path.dirname(path)
        root = toolkit_root(folder, library.anchors)
        variable = (*library.root_env_vars, "CUDA_PATH")[0]
        fix = f"Set {variable}={root}" if root else f"Pass {folder} to os.add_dll_directory"
        return [f"{path} is on PATH, but this process's search does not reach it. {fix}"]
    return []


def _peek(name: str, flags: int) -> str | None:
    handle = _kernel32.LoadLibraryExW(name, None, flags | _MAP_ONLY)
    if not handle:
        return None
    path = path_of(handle)
    _kernel32.FreeLibrary(ctypes.c_void_p(handle))
    return path


def _locate_in_child(name: str) -> str | None:
    """A fresh interpreter, started in its own folder, sees past the copy that hides the others from this one."""
    import subprocess

    folder, program = os.path.split(sys.executable or "")
    if getattr(sys, "frozen", False) or not program.lower().startswith("python"):
        return None  # sys.executable is the user's program
    entries = (
        entry
        for entry in _path_entries()
        if read_header(os.path.join(entry, name)).machine in (MACHINE, None)
    )
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _LOCATE, name],
            cwd=folder,
            env={**os.environ, "PATH": os.pathsep.join(entries)},
            input=b"",
            capture_output=True,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
    except OSError:
        return None
    path = os.path.normpath(child.stdout.decode(errors="surrogatepass"))
    return path if child.stdout and _is_searched(os.path.dirname(path), name) else None


def _is_searched(folder: str, hidden_name: str) -> bool:
    """A child does not inherit this process's policy. Whether another DLL in the folder is found shows it."""
    others = (
        file
        for file in listing(folder)
        if file.endswith(".dll") and file.lower() != hidden_name.lower()
    )
    other = next((file for file in others if not handles([file])), None)
    return other is None or _peek(other, _PROCESS_POLICY) is not None


def _beside(path: str, name: str) -> str:
    return os.path.join(os.path.dirname(path), name)


def _path_entries() -> list[str]:
    return os.environ.get("PATH", "").split(os.pathsep)
