"""Companions: the files that a library opens itself, such as cuDNN's parts and nvrtc's builtins."""

from fnmatch import fnmatchcase

from . import names
from .catalog import Catalog, Descriptor


def opener_of(catalog: Catalog, name: str) -> Descriptor | None:
    """Return the library whose companion a SONAME or DLL name is.

    The catalog has patterns only for Linux. A DLL is a companion if a SONAME of its stem would be.
    """
    stem = names.stem(name)
    if stem is None or catalog.owner(name):
        return None
    soname = f"lib{stem}.so.0" if names.is_dll(name) else name
    for descriptor in catalog.descriptors:
        for pattern in descriptor.companions_linux:
            if fnmatchcase(soname.lower(), pattern.lower()):
                return descriptor
    return None
