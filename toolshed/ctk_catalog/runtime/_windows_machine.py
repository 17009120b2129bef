"""What only a search for a program asks of Windows: its registry, and its own architecture."""

from __future__ import annotations

import ctypes
import sys

assert sys.platform == "win32"

import winreg  # noqa: E402

_PE_ARM64 = 0xAA64


def registered_root(key: str) -> str | None:
    """Return the folder of the product that an installer registered, or None if there is no *key*.

    The key's CurrentVersion names a key below it, whose default value is the folder.
    """
    key = key.replace("/", "\\")
    access = winreg.KEY_READ | winreg.KEY_WOW64_64KEY
    try:
        product = winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key, access=access)
    except FileNotFoundError:
        return None
    try:
        with product:
            version = _text(product, "CurrentVersion")
            with winreg.OpenKey(product, version, access=access) as installation:
                return _text(installation, "")
    except OSError as error:
        raise RuntimeError(
            rf"The registry key HKEY_LOCAL_MACHINE\{key} does not name the folder of a current "
            "version. Install that product again, or delete the key."
        ) from error


def is_arm64() -> bool:
    """Tell whether the computer is an Arm64 one, even if this Python is an emulated x64 one."""
    # A Windows that is too old to have this function emulates no x64 program.
    ask = getattr(ctypes.WinDLL("kernel32"), "IsWow64Process2", None)
    this_process = ctypes.c_void_p(-1)
    of_process, of_computer = ctypes.c_ushort(), ctypes.c_ushort()
    if ask:
        ask(this_process, ctypes.byref(of_process), ctypes.byref(of_computer))
    return of_computer.value == _PE_ARM64


def _text(key: winreg.HKEYType, name: str) -> str:
    value, _ = winreg.QueryValueEx(key, name)
    if not isinstance(value, str) or not value.strip():
        raise OSError(f"the value {name!r} is {value!r}")
    return value
