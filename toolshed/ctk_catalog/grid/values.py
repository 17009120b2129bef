"""Parse the versions and platforms that a grid and PyTorch's table name."""

import re

from packaging.version import Version

from ..errors import Error
from ..model.platform import Platform
from .model import PLATFORMS

_STABLE_CPYTHON = re.compile(r"3\.(?:[6-9]|[1-9][0-9])(?:\.[0-9]{1,2})?")


def torch(text: str) -> Version:
    try:
        version = Version(text)
    except ValueError:
        version = None
    if version is None or len(version.release) not in (2, 3):
        raise Error(f"{text!r} is not a torch version; write it like 2.9.1.")
    return version


def python(text: str) -> str:
    if not _STABLE_CPYTHON.fullmatch(text):
        refused = "no free-threaded, dev or rc builds"
        raise Error(f"{text!r} is not a stable CPython like 3.12; {refused}.")
    return text


def platform(text: str) -> Platform:
    name = text.lower()
    if name not in PLATFORMS:
        raise Error(f"{text!r} is not a platform here. The platforms are {', '.join(PLATFORMS)}.")
    return Platform(name)
