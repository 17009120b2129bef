"""Questions to glibc's dynamic linker: where it looks, and where it found a library."""

from __future__ import annotations

import _ctypes
import contextlib
import ctypes
import os
import sys

from ._platform import absolute, listing

assert sys.platform != "win32"

_RTLD_DI_LINKMAP, _RTLD_DI_SERINFO, _RTLD_DI_SERINFOSIZE = 2, 4, 5
_LINKERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
_CACHE = "/etc/ld.so.cache"
_PIPE_SIZE = 2**16

_dlinfo = ctypes.CDLL("libdl.so.2").dlinfo


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", ctypes.c_size_t), ("name", ctypes.c_char_p), ("dynamic", ctypes.c_size_t))


class _SearchFolder(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("flags", ctypes.c_uint))


class _SearchInfo(ctypes.Structure):
    """The head of a buffer. An array of _SearchFolder follows it, and then their names."""

    _fields_ = (("size", ctypes.c_size_t), ("count", ctypes.c_uint))


def path_of(handle: int) -> str:
    """Return the absolute path that a handle was opened from."""
    link_map = _link_map(handle)
    folder, file = os.path.split(os.fsdecode(link_map.name))
    if not os.path.isabs(folder):  # and the current folder may have changed since
        folder = os.path.dirname(_file_mapped_at(link_map.dynamic)) or absolute(folder)
    return os.path.join(_tidy(folder), file)


def folders_before_cache() -> list[str]:
    """Return the folders that dlopen tries first: RPATH, LD_LIBRARY_PATH and RUNPATH.

    The linker is asked for them, since it read LD_LIBRARY_PATH once, when the process started.
    """
    folders = _search_folders()
    defaults = _default_folders()
    while folders and folders[-1] in defaults:
        defaults.remove(folders.pop())
    return list(dict.fromkeys(_tidy(absolute(folder)) for folder in folders))


def locate(name: str) -> str | None:
    """Return where the cache or a default folder has *name*, whatever this process has loaded.

    As under ldd, the child is the dynamic linker, which lists what it would map and exits. It runs
    no code of the library or of this program, so a frozen application is as safe as a script.
    """
    try:
        linker = _link_map(_ctypes.dlopen(_LINKERS[os.uname().machine], os.RTLD_NOLOAD)).name
        command = [os.fsdecode(linker), os.path.realpath("/proc/self/exe")]
        trace = _output(command, {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": name})
    except (OSError, KeyError):
        return None
    path = trace.partition(f"\t{name} => ")[2].partition(" (0x")[0]
    if not os.path.isfile(path):
        return None
    return os.path.join(_tidy(os.path.dirname(path)), name)


def all_files() -> list[str]:
    """Return the files in every folder that dlopen tries, and those in the cache."""
    files = []
    for folder in map(absolute, _search_folders()):
        files += [os.path.join(folder, name) for name in listing(folder)]
    with contextlib.suppress(OSError), open(_CACHE, "rb") as cache:
        strings = cache.read().split(b"\0")
        files += [os.fsdecode(string) for string in strings if string.startswith(b"/")]
    return files


def _link_map(handle: int) -> _LinkMap:
    address = ctypes.c_void_p()
    _dlinfo(ctypes.c_void_p(handle), _RTLD_DI_LINKMAP, ctypes.byref(address))
    return _LinkMap.from_address(address.value or 0)


def _search_folders() -> list[str]:
    """Return the folders that dlopen tries when _ctypes calls it. The cache is not among them."""
    try:
        caller = _ctypes.dlopen(_ctypes.__file__, os.RTLD_NOLOAD)
    except (AttributeError, OSError):  # it is built into the interpreter
        caller = _ctypes.dlopen("")
    head = _SearchInfo()
    if _dlinfo(ctypes.c_void_p(caller), _RTLD_DI_SERINFOSIZE, ctypes.byref(head)):
        return []
    buffer = ctypes.create_string_buffer(bytes(head), head.size + ctypes.sizeof(head))
    _dlinfo(ctypes.c_void_p(caller), _RTLD_DI_SERINFO, buffer)
    folders = (_SearchFolder * head.count).from_buffer(buffer, ctypes.sizeof(head))
    return [os.fsdecode(folder.name) for folder in folders]


def _default_folders() -> set[str]:
    """Return those that distributions build into the linker, which does not mark them itself."""
    below_root = ("/lib", "/lib64", f"/lib/{os.uname().machine}-linux-gnu")
    return {*below_root, *(f"/usr{folder}" for folder in below_root)}


def _output(command: list[str], environment: dict[str, str]) -> str:
    """Run a program that prints little, and return what it printed.

    This waits for the program's exit. subprocess would wait for the end of the pipe, which never
    comes if another thread forks a worker meanwhile.
    """
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    try:
        streams = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, 1, 2)]
        child = os.posix_spawn(command[0], command, environment, file_actions=streams)
        with contextlib.suppress(ChildProcessError):  # the program ignores SIGCHLD
            os.waitpid(child, 0)
        return os.fsdecode(os.read(reader, _PIPE_SIZE))
    finally:
        os.close(reader)
        os.close(writer)


def _file_mapped_at(address: int) -> str:
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for line in maps:
            start, _, end = line.split()[0].partition(b"-")
            if int(start, 16) <= address < int(end, 16):
                return os.fsdecode(line[line.find(b"/") :].rstrip(b"\n"))
    return ""


def _tidy(folder: str) -> str:
    """Return an absolute *folder* without the dots that a RUNPATH like $ORIGIN/../lib leaves."""
    return folder if folder == os.path.normpath(folder) else os.path.realpath(folder)
