"""The places after the wheels: conda, the system, and toolkits that are named or inferred."""

from __future__ import annotations

import os
import sys

from ._places import (
    ROOT_VARIABLE,
    SYSTEM,
    THE_SYSTEM,
    Place,
    folder_in,
)
from ._platform import (
    CONDA_FOLDER,
    PLAIN_FOLDERS,
    above,
    absolute,
    below,
    listing,
    native,
    toolkit_folders,
    toolkit_root,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ._artifact import Entry
    from ._library import Catalog, Library
    from ._search import Candidate

    Step = Callable[[Catalog, Library], Iterator[Place]]
    CommonStep = Callable[[Catalog, Entry], Iterator[Place]]  # it serves an artifact too

INFERRED = "system-ctk-root"
# NVIDIA's HPC SDK splits a toolkit into <sdk>/cuda/<version> and <sdk>/math_libs/<version>.
_OTHER_HALF = {"cuda": "math_libs", "math_libs": "cuda"}

# The found_via of the interpreter's own conda environment, where CONDA_PREFIX does not name it.
unactivated_conda = "conda"


def confining_toolkit(entry: Entry, root: str) -> Place:
    """Return the place at *root*: a toolkit, an unpacked installer, site-packages or a folder."""
    relative = dict.fromkeys((*entry.anchors, *entry.wheel_folders, *PLAIN_FOLDERS))
    folders = toolkit_folders(root, tuple(relative))
    for component in _installer_components(root):
        folders += toolkit_folders(component, entry.anchors)
    return Place(ROOT_VARIABLE, f"the toolkit that {ROOT_VARIABLE} names", folders, root)


def installation_of(copy: Candidate, entry: Entry) -> Place:
    """Return the place where *entry* lies if it was installed together with *copy*."""
    folders = [copy.folder]
    wheel_folder = copy.wheel_folder()
    if wheel_folder:
        root = above(copy.folder, wheel_folder) or ""
        folders += [below(root, folder) for folder in entry.wheel_folders]
    else:
        root = toolkit_root(copy.folder, copy.library.anchors) or ""
        folders += _folders_in_both_halves(root, entry) if root else []
    description = f"the installation of {copy.library.name}"
    return Place(copy.place.found_via, description, list(dict.fromkeys(folders)), root)


def conda(catalog: Catalog, entry: Entry) -> Iterator[Place]:
    """Yield the interpreter's own conda environment, and then the activated one."""
    # Jupyter and cron run an environment's Python with no CONDA_PREFIX, or with another's.
    descriptions = {}
    for prefix in (sys.prefix, sys.base_prefix):
        if os.path.isdir(os.path.join(prefix, "conda-meta")):
            descriptions[absolute(prefix)] = "the interpreter's own conda environment"
    activated = folder_in("CONDA_PREFIX")
    if activated:
        descriptions.setdefault(activated, "the conda environment that CONDA_PREFIX names")
    else:
        yield Place("conda", "CONDA_PREFIX is not set", [])
    for prefix, description in descriptions.items():
        is_activated = activated and os.path.realpath(activated) == os.path.realpath(prefix)
        found_via = "conda" if is_activated else unactivated_conda
        yield _toolkit(found_via, description, below(prefix, CONDA_FOLDER), entry)


def _system(catalog: Catalog, library: Library) -> Iterator[Place]:
    yield THE_SYSTEM
    for folder in library.system_folders:
        yield Place(SYSTEM, f"{folder}, where some systems keep it", [folder])


def _own_variables(catalog: Catalog, entry: Entry) -> Iterator[Place]:
    for variable in entry.root_env_vars:
        root = folder_in(variable)
        if root:
            yield _toolkit(variable, f"the installation that {variable} names", root, entry)
        else:
            yield Place(variable, "not set", [])


def _cuda_path(catalog: Catalog, entry: Entry) -> Iterator[Place]:
    path, home = folder_in("CUDA_PATH"), folder_in("CUDA_HOME")
    root = path or home
    if not root:
        yield Place("CUDA_PATH", "not set, nor is CUDA_HOME", [])
        return
    variable = "CUDA_PATH" if path else "CUDA_HOME"
    place = _toolkit("CUDA_PATH", f"the toolkit that {variable} names", root, entry)
    place.warning = disagreement(path, home)
    yield place


def disagreement(path: str | None, home: str | None) -> str:
    """Return a warning if the folders of CUDA_PATH and CUDA_HOME differ, or else no text."""
    if not path or not home or os.path.realpath(path) == os.path.realpath(home):
        return ""
    return (
        f"CUDA_PATH is {path} but CUDA_HOME is {home}. "
        "Using CUDA_PATH; set both alike, or unset one."
    )


def _canary(catalog: Catalog, library: Library) -> Iterator[Place]:
    """Some libraries lie off the system's path, but in the same toolkit as one that is on it."""
    for name in library.canaries:
        yield from toolkits_with(catalog.libraries[name], library)


def toolkits_with(canary: Library, entry: Entry) -> Iterator[Place]:
    """Yield the place of *entry* in each toolkit in which the system finds *canary*."""
    description = f"the toolkit in which the system finds {canary.name}"
    has_toolkit = False
    for root in _toolkits_on_the_system(canary):
        has_toolkit = True
        yield _toolkit(INFERRED, description, root, entry)
    if not has_toolkit:
        yield Place(INFERRED, f"the system knows no toolkit's {canary.name}", [])


def programs_on_path(catalog: Catalog, entry: Entry) -> Iterator[Place]:
    """A toolkit's programs lie in a folder just below its root."""
    folders = list(filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep)))
    for owner in catalog.available:
        for program in owner.toolkit_programs:
            paths = [os.path.normpath(os.path.join(folder, program)) for folder in folders]
            for path in filter(os.path.isfile, dict.fromkeys(paths)):
                # A link may lead into the toolkit, or lie in a tree of links that stands for one.
                for each in dict.fromkeys([os.path.realpath(path), path]):
                    root = os.path.dirname(os.path.dirname(each))
                    yield _toolkit(INFERRED, f"the toolkit of {path} on PATH", root, entry)


def default_folders(catalog: Catalog, entry: Entry) -> Iterator[Place]:
    """Yield the toolkits that lie where an installer puts them unless told otherwise."""
    for owner in catalog.available:
        for pattern in owner.toolkit_roots:
            for root in filter(os.path.isdir, _newest_first(pattern)):
                yield _toolkit(INFERRED, f"the toolkit in the default folder {root}", root, entry)


NAMED_STEPS: tuple[CommonStep, ...] = (_own_variables, _cuda_path)
INFERRED_STEPS: tuple[Step, ...] = (_canary, programs_on_path, default_folders)
STEPS: tuple[Step, ...] = (conda, _system, *NAMED_STEPS, *INFERRED_STEPS)
DRIVER_STEPS: tuple[Step, ...] = (_system,)


def _toolkit(found_via: str, description: str, root: str, entry: Entry) -> Place:
    return Place(found_via, description, _folders_in_both_halves(root, entry), root)


def _folders_in_both_halves(root: str, entry: Entry) -> list[str]:
    """Return the entry's folders below *root* and, in the HPC SDK, below the other half."""
    folders = toolkit_folders(root, entry.anchors)
    for path in dict.fromkeys([root, os.path.realpath(root)]):
        # The version is left out where a variable names the SDK's links to its default one.
        for half, version in (os.path.split(path), (path, "")):
            sdk, name = os.path.split(half)
            if name in _OTHER_HALF:
                other = below(below(sdk, _OTHER_HALF[name]), version)
                folders += toolkit_folders(other, entry.anchors) if os.path.isdir(other) else []
    return folders


def _toolkits_on_the_system(canary: Library) -> Iterator[str]:
    for files in native.system_copies(canary, list(canary.names), needs_path=True):
        for path in filter(os.path.isabs, files.values()):
            root = toolkit_root(os.path.dirname(os.path.realpath(path)), canary.anchors)
            if root:
                yield root


def _newest_first(pattern: str) -> list[str]:
    """Return the folders that *pattern* stands for. A final * stands for a version, like 12.4."""
    if not pattern.endswith("*"):
        return [pattern]
    parent, prefix = os.path.split(pattern.removesuffix("*"))
    versions = {}
    for name in listing(parent):
        numbers = name.removeprefix(prefix).split(".")
        if name.startswith(prefix) and all(map(str.isdecimal, numbers)):
            versions[os.path.join(parent, name)] = list(map(int, numbers))
    return sorted(versions, key=versions.__getitem__, reverse=True)


def _installer_components(root: str) -> list[str]:
    """Return the components of an unpacked installer. Each is a small toolkit of its own."""
    builds = below(root, "builds")
    top = builds if os.path.isdir(builds) else root
    components = []
    for name in listing(top):
        if not name.startswith(("cuda_", "lib")) or name in PLAIN_FOLDERS:
            continue
        component = below(top, name)
        if sys.platform == "win32":  # which has one more level, the package
            components += [below(component, package) for package in listing(component)]
        else:
            components.append(component)
    return list(filter(os.path.isdir, components))
