"""Which copy of an artifact wins: the one that agrees with the loads.

Nothing is loaded but, where majors compete, the driver. No load ever asks what was found here.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ._artifact import Artifact
from ._choice import Chooser, pinned_major
from ._file_messages import mix_warning, unknown_name
from ._file_places import runtime_of
from ._file_search import File, FileSearch, Home
from ._library import Library, Majors
from ._loader import Loader
from ._places import confining_root
from ._platform import real_path
from ._results import warn
from ._search import Candidate, Failure, Search


@dataclass
class Answer:
    """What came of looking for an artifact."""

    search: FileSearch
    pin: int | None
    file: File | None = None
    reason: str = ""  # why that copy won
    warnings: list[str] = field(default_factory=list)


class Finder:
    """The public entry: one search at a time, and each success remembered."""

    def __init__(self, loader: Loader, artifacts: Iterable[Artifact]) -> None:
        self.artifacts = tuple(artifacts)
        self._loader = loader
        self._answers: dict[object, Answer] = {}

    def of_kind(self, kind: str) -> dict[str, Artifact]:
        """Return the artifacts of a kind by name, those of the other system included."""
        return {each.name: each for each in self.artifacts if each.kind == kind}

    def named(self, kind: str, name: str) -> Artifact:
        """Return the artifact, or raise the error that its kind has for an unknown name."""
        known = self.of_kind(kind)
        if name not in known:
            raise unknown_name(kind, name, known)
        return known[name]

    def find(self, artifact: Artifact, cuda_major: int | None = None) -> Answer:
        """Look for the artifact. An answer is remembered until another library is loaded."""
        pin, root = pinned_major(cuda_major), confining_root()
        with self._loader.lock:
            resident = self._loader.process.copies()
            loaded = [copy for copy in resident.values() if not copy.library.in_driver]
            question = (artifact, pin, root, *loaded)
            if question in self._answers:
                return self._answers[question]
            answer = _Question(self._loader, artifact, pin, root, resident).answer()
            for message in dict.fromkeys(answer.warnings):
                warn(message)
            if answer.file:
                self._answers[question] = answer
            return answer

    def forget(self) -> None:
        """Forget every answer."""
        with self._loader.lock:
            self._answers.clear()


class _Question:
    """One call's artifact, and the libraries that it should agree with."""

    def __init__(
        self,
        loader: Loader,
        artifact: Artifact,
        pin: int | None,
        root: str | None,
        resident: dict[str, Candidate],
    ) -> None:
        self._loader = loader
        self._catalog = loader.catalog
        self._artifact = artifact
        self._pin = pin
        self._root = root
        self._resident = resident
        self._runtime = runtime_of(self._catalog)
        self._own = self._catalog.libraries.get(artifact.library)
        self._loaded = sorted(resident.values(), key=self._closest_first)
        self._warnings: list[str] = []

    def answer(self) -> Answer:
        search = FileSearch(self._catalog, self._artifact, self._root)
        if not self._artifact.files:
            return Answer(search, self._pin)
        file = search.first(self._wanted, self._homes())
        if file is None and self._pin is None and search.passed_over:
            file = search.passed_over[0]
        warnings = self._warnings + [place.warning for place in search.tried if place.warning]
        if file is None:
            return Answer(search, self._pin, warnings=warnings)
        guide = self._guide
        if guide and not file.may_be(guide.majors):
            warnings.append(mix_warning(search, file, guide))
        return Answer(search, self._pin, file, self._reason(file), warnings)

    def _closest_first(self, copy: Candidate) -> tuple[bool, bool]:
        return copy.library is not self._own, copy.library is not self._runtime

    @cached_property
    def _guide(self) -> Candidate | None:
        """The library that tells the major: a loaded one or, with no pin, one that would load."""
        loaded = [copy for copy in self._loaded if copy.major]
        if self._pin is not None:
            loaded.sort(key=lambda copy: copy.major != self._pin)
        if loaded or self._pin is not None:
            return next(iter(loaded), None)
        return self._would_load(self._runtime, None) or self._would_load(self._own, None)

    @property
    def _wanted(self) -> Majors:
        if self._pin is not None:
            return (self._pin,)
        return self._guide.majors if self._guide else ()

    def _homes(self) -> Iterator[Home]:
        for copy in self._libraries_to_agree_with():
            # A link may lie in a tree of links that stands for a toolkit, or lead into one.
            path = copy.full_path()
            for each in filter(os.path.isabs, dict.fromkeys([path, real_path(path)])):
                yield Home(Candidate(self._catalog, copy.name, each, copy.place), self._artifact)

    def _libraries_to_agree_with(self) -> Iterator[Candidate]:
        """Yield the loaded libraries that the artifact may lie with, then those that would load."""
        in_toolkit = self._artifact.in_toolkit
        for copy in self._loaded:
            if copy.library is self._own or (in_toolkit and copy.library.in_toolkit):
                yield copy
        guide = self._guide
        major = self._wanted[0] if len(self._wanted) == 1 else None
        for library in dict.fromkeys([self._runtime, self._own] if in_toolkit else [self._own]):
            if guide and guide.library is library and not guide.handle:
                yield guide
                continue
            chosen = self._would_load(library, major)
            if chosen and not chosen.handle:
                yield chosen

    def _would_load(self, library: Library | None, pin: int | None) -> Candidate | None:
        """Return the copy that a load would choose, as far as can be told without loading it.

        Where the *pin* rules out every copy, return the first of those. It still tells the major of
        the files beside it.
        """
        if library is None or library.in_driver or not library.names:
            return None
        search = Search(self._catalog, library, self._root)
        search.resident = self._resident
        chooser = Chooser(pin, self._loader.load_driver)
        while True:
            copy, _ = chooser.choose(search)
            if copy is None:
                return next(iter(search.passed_over), None)
            if copy.handle or not _is_damaged(copy):
                self._warnings += copy.warnings
                return copy
            search.failures.append(Failure(copy, "it is damaged", {}))

    def _reason(self, file: File) -> str:
        standing = f"it is in the first place that has one: {file.place.description}"
        if self._pin is not None:
            return f"CUDA {self._pin} is pinned, and {standing}"
        guide = self._guide
        if guide is None or guide.major is None:
            return standing
        if not file.may_be(guide.majors):
            return f"there is no copy of CUDA {guide.major}, and {standing}"
        return f"{guide.name} is of CUDA {guide.major}, and {standing}"


def _is_damaged(copy: Candidate) -> bool:
    return bool(copy.folder) and (copy.header.is_cut or copy.header.machine is None)
