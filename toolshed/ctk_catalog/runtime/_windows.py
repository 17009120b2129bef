"""Windows' loader: LoadLibraryExW, under whatever search policy the process has."""

from __future__ import annotations

import ctypes
import os
import sys

from ._headers import read_header
from ._layout import files_in, listing
from ._types import LoaderEntry

assert sys.platform == "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

SYSTEM_SEARCH = (
    "LoadLibraryExW, which tries System32, os.add_dll_directory and, for a toolkit library, PATH"
)

# This searches PATH, unless the process is packaged or has called SetDefaultDllDirectories.
_PROCESS_POLICY = 0
_OWN_FOLDER, _SYSTEM32, _DEFAULT_FOLDERS = 0x100, 0x800, 0x1000
_MODULE_NOT_FOUND = 126
_API_SETS = ("api-ms-", "ext-ms-")  # names that Windows resolves without a file
_LONGEST_PATH = 32768
_PE_ARM64 = 0xAA64

# Private instances, so that these prototypes do not change those of ctypes.windll for other code.
_ntdll = ctypes.WinDLL("ntdll")
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.LoadLibraryExW.restype = ctypes.c_void_p
_added_folders: set[str] = set()


def handles(names: Iterable[str]) -> dict[str, int]:
    """Return a handle for each of *names* that is in the process, and keep it from unloading."""
    found = {}
    for name in names:
        handle = ctypes.c_void_p()
        if _kernel32.GetModuleHandleExW(0, name, ctypes.byref(handle)):
            found[name] = handle.value or 0
    return found


def path_of(handle: int) -> str:
    """Return the file that a handle was opened from."""
    path = ctypes.create_unicode_buffer(_LONGEST_PATH)
    _kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
    return os.path.normpath(path.value)


def system_has(library: LoaderEntry, name: str) -> bool:
    """Tell whether the system's search finds a file of that name, be it sound or not."""
    return any(system_copies(library, [name], needs_path=True))


def system_copies(
    library: LoaderEntry, names: list[str], needs_path: bool
) -> Iterator[dict[str, str]]:
    """Yield the path of each of *names*, for one folder of the system's search after another.

    It is always a path, which keeps the DLL's own imports out of the current folder too.
    """
    if library.in_driver:
        folders = _search_folders(_SYSTEM32)
        # prepare() may have added a folder that was itself found on PATH.
        left_out = {*folders, *_added_folders}
        folders += [each for each in _search_folders(_DEFAULT_FOLDERS) if each not in left_out]
    else:
        folders = _search_folders(_PROCESS_POLICY, _DEFAULT_FOLDERS)
    for folder in filter(os.path.isdir, folders):
        yield files_in(folder, names)


def locate(name: str) -> str | None:
    """Return None, since the search here leaves no bare name whose path is yet to be learnt."""
    return None


def system_files() -> list[str]:
    """Return every file in the system's search or on PATH. This only serves to explain."""
    folders = _search_folders(_PROCESS_POLICY, _DEFAULT_FOLDERS) + folders_on_path()
    files = []
    for folder in filter(os.path.isabs, dict.fromkeys(folders)):
        files += [os.path.join(folder, name) for name in listing(folder)]
    return files


def load(library: LoaderEntry, path: str) -> int:
    """Open the file so that its own folder resolves its imports."""
    handle = _kernel32.LoadLibraryExW(path, None, _OWN_FOLDER | _DEFAULT_FOLDERS)
    if handle:
        return int(handle)
    code = ctypes.get_last_error()
    reason = f"error {code}, {ctypes.FormatError(code).rstrip('.')}"
    if code == _MODULE_NOT_FOUND:  # which Windows does not name
        for name in _missing_imports(path):
            reason += f"; {name} is missing"
    raise OSError(reason)


def prepare(library: LoaderEntry, name: str, path: str) -> list[str]:
    """See to it that the library will find what it opens later by bare name. Return warnings."""
    folder = os.path.dirname(path)
    if library.add_dll_directory and folder not in _added_folders:
        # A restricted process looks a bare name up in the added folders, an ordinary one on PATH.
        os.add_dll_directory(folder)
        if folder not in folders_on_path():
            os.environ["PATH"] = os.pathsep.join(filter(None, (os.environ.get("PATH"), folder)))
        _added_folders.add(folder)
    return []


def _search_folders(*policies: int) -> list[str]:
    """Return the folders that LoadLibraryExW would search, less the current one.

    LdrGetDllPath is what LoadLibraryExW itself asks, so the answer keeps to the process's policy.
    Asking maps no DLL, and no copy can hide a later one. Microsoft does not document it, so where
    it fails there is still the system folder, which every policy searches.
    """
    ask = getattr(_ntdll, "LdrGetDllPath", None)
    folders = []
    for policy in policies:
        path, unused = ctypes.c_wchar_p(), ctypes.c_void_p()
        if ask and ask("any.dll", policy, ctypes.byref(path), ctypes.byref(unused)) >= 0:
            folders += (path.value or "").split(os.pathsep)
            _ntdll.RtlReleasePath(path)
        else:
            system_folder = ctypes.create_unicode_buffer(_LONGEST_PATH)
            _kernel32.GetSystemDirectoryW(system_folder, len(system_folder))
            folders.append(system_folder.value)
    return list(dict.fromkeys(map(os.path.normpath, filter(os.path.isabs, folders))))


def _missing_imports(path: str) -> list[str]:
    folders = [os.path.dirname(path), *_search_folders(_DEFAULT_FOLDERS)]
    missing = []
    for name in read_header(path).needed:
        is_there = name.lower().startswith(_API_SETS) or handles([name])
        if not is_there and not any(files_in(folder, [name]) for folder in folders):
            missing.append(name)
    return missing


def folders_on_path() -> list[str]:
    """Return the entries of PATH, whether or not this process's search reaches them."""
    entries = os.environ.get("PATH", "").split(os.pathsep)
    return [os.path.normpath(entry.strip('"')) for entry in entries]


def registered_root(key: str) -> str | None:
    """Return the folder of the product that an installer registered, or None if there is no *key*.

    The key's CurrentVersion names a key below it, whose default value is the folder.
    """
    import winreg

    def text(key: winreg.HKEYType, name: str) -> str:
        value, _ = winreg.QueryValueEx(key, name)
        if not isinstance(value, str) or not value.strip():
            raise OSError(f"the value {name!r} is {value!r}")
        return value

    key = key.replace("/", "\\")
    access = winreg.KEY_READ | winreg.KEY_WOW64_64KEY
    try:
        product = winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key, access=access)
    except FileNotFoundError:
        return None
    try:
        with product, winreg.OpenKey(product, text(product, "CurrentVersion"), 0, access) as newest:
            return text(newest, "")
    except OSError as error:
        raise RuntimeError(
            rf"The registry key HKEY_LOCAL_MACHINE\{key} does not name the folder of a current "
            "version. Install that product again, or delete the key."
        ) from error


def is_arm64() -> bool:
    """Tell whether the computer is an Arm64 one, even if this Python is an emulated x64 one."""
    # A Windows that is too old to have this function emulates no x64 program.
    ask = getattr(_kernel32, "IsWow64Process2", None)
    this_process = ctypes.c_void_p(-1)
    of_process, of_computer = ctypes.c_ushort(), ctypes.c_ushort()
    if ask:
        ask(this_process, ctypes.byref(of_process), ctypes.byref(of_computer))
    return of_computer.value == _PE_ARM64
