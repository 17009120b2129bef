"""The places to look for an artifact, in order. Most are those of a library."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator

from . import _installations
from ._artifact import Artifact
from ._library import Catalog, Library
from ._places import Place, chosen_folders, wheels
from ._platform import below

SYSTEM_FOLDER = "supported_install_dir"
_VARIABLE = re.compile(r"\$\{([^}]+)\}")


def places(
    catalog: Catalog, artifact: Artifact, root: str | None, homes: Iterable[Place] = ()
) -> Iterator[Place]:
    """Yield the places in the order of the search, working out each only when it is reached.

    *root* is the one toolkit that the search is confined to. *homes* are the installations of the
    libraries that the artifact should agree with.
    """
    if root:
        yield _installations.confining_toolkit(artifact, root)
        return
    yield from chosen_folders(artifact)
    yield from homes
    yield from wheels(artifact)
    for step in _STEPS:
        yield from step(catalog, artifact)


def runtime_of(catalog: Catalog) -> Library | None:
    """Return the library that stands for a whole toolkit: the canary, or else the first one."""
    names: list[str] = []
    for library in catalog.available:
        names += library.canaries
    names += [library.name for library in catalog.available if library.in_toolkit]
    return catalog.libraries[names[0]] if names else None


def _registered(catalog: Catalog, artifact: Artifact) -> Iterator[Place]:
    if sys.platform == "win32":
        from ._windows_machine import registered_root

        for key in artifact.registry_keys:
            root = registered_root(key)
            if root:
                folders = [below(root, anchor) for anchor in ("", *artifact.anchors)]
                yield Place("registry", f"the installation that {key} names", folders, root)
            else:
                yield Place("registry", f"there is no key {key}", [])
    else:
        yield from ()


def _system_folders(catalog: Catalog, artifact: Artifact) -> Iterator[Place]:
    for pattern in artifact.system_folders:
        expanded = _VARIABLE.sub(_value_of_variable, pattern)
        folders = glob.glob(expanded) if os.path.isabs(expanded) else []
        for folder in sorted(map(os.path.normpath, folders), key=_numbers_in, reverse=True):
            yield Place(SYSTEM_FOLDER, f"{folder}, where some systems keep it", [folder])
        if not folders:
            yield Place(SYSTEM_FOLDER, f"there is no {pattern}", [])


def _canary(catalog: Catalog, artifact: Artifact) -> Iterator[Place]:
    runtime = runtime_of(catalog)
    if runtime and artifact.in_toolkit:
        yield from _installations.toolkits_with(runtime, artifact)


_STEPS = (
    _installations.conda,
    _registered,
    *_installations.NAMED_STEPS,
    _system_folders,
    _canary,
    _installations.programs_on_path,
    _installations.default_folders,
)


def _value_of_variable(match: re.Match[str]) -> str:
    return glob.escape(os.environ.get(match[1]) or match[0])


def _numbers_in(folder: str) -> list[int]:
    return [int(digits) for digits in re.findall("[0-9]+", folder)]
