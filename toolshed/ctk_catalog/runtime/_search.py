"""The places to look, in order. Each step yields the files it finds, and notes where it looked."""

from __future__ import annotations

import os
import sys

from . import _rules, _settings
from ._candidate import Candidate, in_process
from ._headers import read_header
from ._library import Catalog, Library
from ._native import native
from ._warn import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    Step = Callable[["Search"], Iterator[Candidate]]


class Search:
    """One library's search, and all that an error will need to say about it."""

    def __init__(
        self,
        catalog: Catalog,
        library: Library,
        root: str | None,
        parent: Candidate | None = None,
        name: str = "",
    ) -> None:
        self.catalog = catalog
        self.library = library
        self.root = root if library.in_toolkit else None
        self.parent = parent  # the library that depends on this one
        self.names = [each for each in library.names if not name or each.lower() == name.lower()]
        # A process holds one library of a name, so no file on disk can replace these.
        self.resident = {
            each.name: each for each in in_process(catalog, [library]) if each.name in self.names
        }
        self.tried: list[tuple[str, str, list[str]]] = []  # the step, a remark, and its folders
        self.unusable: dict[str, str] = {}  # why, by path
        self.passed_over: list[Candidate] = []  # of another CUDA major

    def first(self, majors: Iterable[int]) -> Candidate | None:
        """The first file that may belong to one of *majors*; to any, if none is given."""
        for candidate in self.candidates():
            resident = self.resident.get(candidate.name)
            if not candidate.may_be(majors):
                self.passed_over.append(candidate)
            elif resident is None or candidate is resident:
                return candidate
            elif candidate.path != resident.path:
                self.unusable[candidate.path] = (
                    f"cannot be loaded, since the process already has {resident.path}"
                )
        return None

    def candidates(self) -> Iterator[Candidate]:
        steps = (
            _DRIVER_STEPS if self.library.in_driver else _CONFINED_STEPS if self.root else _STEPS
        )
        for step in steps:
            for candidate in step(self):
                if candidate.header.machine not in (_rules.MACHINE, None):
                    self.unusable[candidate.path] = "is built for another architecture"
                elif candidate.folder and _rules.is_stub(candidate.path):
                    self.reject_stub(candidate.path)
                else:
                    yield candidate

    def reject_stub(self, path: str) -> None:
        self.unusable[path] = "is a link-time stub, which cannot run anything"

    def in_folders(self, found_via: str, folders: Iterable[str]) -> Iterator[Candidate]:
        """The newest name first, then the newest major, then the order of *folders*."""
        found = [
            Candidate(self.catalog, self.library, name, path, found_via)
            for folder in filter(os.path.isdir, folders)
            for name, path in self._files(folder).items()
        ]
        yield from sorted(
            found, key=lambda each: (self.names.index(each.name), -max(each.majors, default=0))
        )

    def in_toolkit(
        self, found_via: str, root: str | None, remark: str = "not set"
    ) -> Iterator[Candidate]:
        folders = _rules.toolkit_folders(root, self.library.anchors) if root else []
        self.tried.append((found_via, "" if root else remark, folders))
        return self.in_folders(found_via, folders)

    def _files(self, folder: str) -> dict[str, str]:
        paths = {name: os.path.join(folder, name) for name in self.names}
        files = {name: path for name, path in paths.items() if os.path.isfile(path)}
        if files or not (alias := _rules.unversioned(self.names[0])):
            return files
        path = os.path.join(folder, alias)
        soname = read_header(path).soname
        if soname and soname not in self.library.names:
            self.unusable[path] = f"is {soname}, a version that this catalog does not know"
        return {soname: path} if soname in self.names else {}


def _process(search: Search) -> Iterator[Candidate]:
    search.tried.append(("this process", "", []))
    yield from search.resident.values()


def _own_install(search: Search) -> Iterator[Candidate]:
    """A dependency is best taken from where its dependent was built and shipped with it."""
    parent, library = search.parent, search.library
    if parent is None or parent.handle or not parent.folder:
        return
    folders = [parent.folder]
    if wheel := parent.site_packages():
        folders += [_rules.below(wheel[0], folder) for folder in library.wheel_folders]
    elif root := _rules.toolkit_root(parent.folder, parent.library.anchors):
        folders += _rules.toolkit_folders(root, library.anchors)
    yield from search.in_folders(parent.found_via, dict.fromkeys(folders))


def _wheels(search: Search) -> Iterator[Candidate]:
    # All of sys.path, since Bazel, Nix and `pip --target` give each wheel an entry of its own.
    entries = list(
        dict.fromkeys(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    )
    folders = search.library.wheel_folders
    remark = f"{' or '.join(folders)} below" if folders else "no wheel has it"
    search.tried.append(("site-packages", remark, entries if folders else []))
    return search.in_folders(
        "site-packages", (_rules.below(entry, folder) for folder in folders for entry in entries)
    )


def _conda(search: Search) -> Iterator[Candidate]:
    prefix = _settings.folder("CONDA_PREFIX")
    return search.in_toolkit(
        "conda", prefix and _rules.below(prefix, _rules.CONDA_FOLDER), "CONDA_PREFIX is not set"
    )


def _system(search: Search) -> Iterator[Candidate]:
    library = search.library
    search.tried.append(("system-search", native.SYSTEM_SEARCH, []))
    for name in search.names:
        needs_path = library.is_ambiguous(name) or bool(library.dependencies)
        if name not in search.resident and (path := native.find(library, name, needs_path)):
            yield Candidate(search.catalog, library, name, path, "system-search")


def _own_variables(search: Search) -> Iterator[Candidate]:
    for variable in search.library.root_env_vars:
        yield from search.in_toolkit(variable, _settings.folder(variable))


def _cuda_path(search: Search) -> Iterator[Candidate]:
    return search.in_toolkit("CUDA_PATH", _settings.cuda_path(), "not set, nor is CUDA_HOME")


def _canary(search: Search) -> Iterator[Candidate]:
    """Some libraries lie off the system's path, but in the same toolkit as one that is on it."""
    for canary in map(search.catalog.libraries.__getitem__, search.library.canaries):
        paths = (
            native.find(canary, name, needs_path=False) and native.locate(name)
            for name in canary.names
        )
        folders = (os.path.dirname(os.path.realpath(path)) for path in paths if path)
        roots = [
            root for folder in folders if (root := _rules.toolkit_root(folder, canary.anchors))
        ]
        for root in dict.fromkeys(roots or [""]):
            yield from search.in_toolkit(
                "system-ctk-root", root, f"the system knows no toolkit's {canary.name}"
            )


def _confining_root(search: Search) -> Iterator[Candidate]:
    """A toolkit, installed or as an unpacked installer; a site-packages folder; or a plain folder of libraries."""
    root, library = search.root or "", search.library
    relative = dict.fromkeys((*library.anchors, *library.wheel_folders, *_rules.PLAIN_FOLDERS))
    folders = _rules.toolkit_folders(root, tuple(relative))
    search.tried.append((f"{_settings.ROOT_VARIABLE}, and so nowhere else", "", folders[:]))
    for component in _rules.installer_components(root):
        folders += _rules.toolkit_folders(component, library.anchors)
    for candidate in search.in_folders(_settings.ROOT_VARIABLE, folders):
        resident = search.resident.get(candidate.name)
        if resident and os.path.realpath(resident.path) != os.path.realpath(candidate.path):
            warn(
                f"{resident.path} is already in the process, so it is used in place of {candidate.path}."
            )
        yield resident or candidate


_STEPS: tuple[Step, ...] = (
    _process,
    _own_install,
    _wheels,
    _conda,
    _system,
    _own_variables,
    _cuda_path,
    _canary,
)
_DRIVER_STEPS: tuple[Step, ...] = (_process, _system)
_CONFINED_STEPS: tuple[Step, ...] = (_confining_root,)
