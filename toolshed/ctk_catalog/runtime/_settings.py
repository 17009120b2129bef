"""The environment variables that steer the search."""

import os

from ._warn import warn

MAJOR_VARIABLE = "CTK_LOADER_CUDA_MAJOR"
ROOT_VARIABLE = "CTK_LOADER_ROOT"


def pinned_major(argument: int | None) -> int | None:
    if argument is not None:
        if type(argument) is not int:
            raise TypeError(f"cuda_major is {argument!r}, but must be a whole number, like 12.")
        return argument
    text = _text(MAJOR_VARIABLE)
    if text and not (text.isdecimal() and len(text) <= 2):
        raise ValueError(f"{MAJOR_VARIABLE} is {text!r}, but must be a CUDA major alone, like 12.")
    return int(text) if text else None


def confining_root() -> str | None:
    root = folder(ROOT_VARIABLE)
    if root and not os.path.isdir(root):
        raise ValueError(
            f"{ROOT_VARIABLE} is {_text(ROOT_VARIABLE)!r}, which is not a folder. Correct or unset it."
        )
    return root


def cuda_path() -> str | None:
    path, home = folder("CUDA_PATH"), folder("CUDA_HOME")
    if path and home and os.path.realpath(path) != os.path.realpath(home):
        warn(
            f"CUDA_PATH is {path} but CUDA_HOME is {home}. Using CUDA_PATH; set both alike, or unset one."
        )
    return path or home


def folder(variable: str) -> str | None:
    text = _text(variable)
    return os.path.abspath(os.path.expanduser(text)) if text else None


def _text(variable: str) -> str:
    # cmd.exe and .env files keep the quotes and trailing blanks that a shell would drop.
    return os.environ.get(variable, "").strip().strip("\"'")
