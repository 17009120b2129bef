"""The places to look, in order.

A place is one installation. This module and _installations turn each into folders from an entry's
wheel folders, anchors and variables alone, and look at no file, so they serve any kind of file.
"""

from __future__ import annotations

import os
import sys

from ._platform import PLAIN_FOLDERS, absolute, below, toolkit_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ._artifact import Entry
    from ._library import Catalog, Library

ROOT_VARIABLE = "CTK_LOADER_ROOT"
PATH_VARIABLE = "CTK_LOADER_PATH"

# Values of found_via.
IN_PROCESS = "was-already-loaded-from-elsewhere"
WHEELS = "site-packages"
SYSTEM = "system-search"


class Place:
    """One installation. An earlier place wins over a later one, and within it the newest copy."""

    def __init__(
        self, found_via: str, description: str, folders: list[str], root: str = ""
    ) -> None:
        self.found_via = found_via
        self.description = description  # if there are no folders, it says why
        self.folders = folders
        self.root = root  # a toolkit's root, or the entry of sys.path
        self.warning = ""  # about the setting that names it, for a search that comes this far


# These two have no folders. They stand for what the system's loader has loaded, and what it finds.
THE_PROCESS = Place(IN_PROCESS, "this process", [])
THE_SYSTEM = Place(SYSTEM, "the system's search", [])


def places(
    catalog: Catalog, library: Library, root: str | None, beside: Place | None = None
) -> Iterator[Place]:
    """Yield the places in the order of the search, working out each only when it is reached.

    *root* is the one toolkit that the search is confined to. *beside* is the installation of what
    needs the library.
    """
    if not root:
        yield THE_PROCESS
    if not root and not library.in_driver:
        yield from chosen_folders(library)
        if beside:
            yield beside
        yield from wheels(library)

    from . import _installations

    if root:
        yield _installations.confining_toolkit(library, root)
        return
    for step in _installations.DRIVER_STEPS if library.in_driver else _installations.STEPS:
        yield from step(catalog, library)


def confining_root() -> str | None:
    """Return the one toolkit that toolkit libraries must come from, if one is set."""
    root = folder_in(ROOT_VARIABLE)
    if root and not os.path.isdir(root):
        text = setting(ROOT_VARIABLE)
        raise ValueError(
            f"{ROOT_VARIABLE} is {text!r}, which is not a folder. Correct or unset it."
        )
    return root


def folder_in(variable: str) -> str | None:
    """Return the folder that *variable* names, or None if it is unset or empty."""
    text = setting(variable)
    return absolute(os.path.expanduser(text)) if text else None


def setting(variable: str) -> str:
    """Return the value of an environment variable. Empty means unset."""
    return _unquoted(os.environ.get(variable, ""))


def chosen_folders(entry: Entry) -> Iterator[Place]:
    """Yield a place for each folder that the user put before the wheels."""
    for listed in filter(None, map(_unquoted, setting(PATH_VARIABLE).split(os.pathsep))):
        folder = absolute(os.path.expanduser(listed))
        folders = toolkit_folders(folder, tuple(dict.fromkeys(PLAIN_FOLDERS + entry.anchors)))
        place = Place(PATH_VARIABLE, f"{folder}, which {PATH_VARIABLE} lists", folders, folder)
        if not os.path.isdir(folder):
            place.warning = f"{PATH_VARIABLE} lists {listed}, which is not a folder. Correct it."
        yield place


def wheels(entry: Entry) -> Iterator[Place]:
    """Yield a place for each entry of sys.path."""
    if not entry.wheel_folders:
        yield Place(WHEELS, "no wheel has it", [])
        return
    # Each entry counts, since Bazel, Nix and `pip --target` give every wheel one of its own.
    for listed in sys.path[:]:
        if isinstance(listed, str):
            root = absolute(listed)
            folders = [below(root, folder) for folder in entry.wheel_folders]
            yield Place(WHEELS, f"the wheels in {root}", folders, root)


def _unquoted(text: str) -> str:
    # cmd.exe and .env files keep the quotes and trailing blanks that a shell would drop.
    return text.strip().strip("\"'")
