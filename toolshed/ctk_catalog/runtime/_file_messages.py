"""The wording of the finders' errors and warnings."""

from __future__ import annotations

import sys
from collections.abc import Collection

from . import _advice
from ._artifact import HEADER, NOUNS, PROGRAM
from ._errors import in_words, places_tried, sentences, suggestion
from ._file_errors import UnsupportedBinaryError
from ._file_search import File, FileSearch, Home
from ._results import printable
from ._search import Candidate


def unknown_name(kind: str, name: str, known: Collection[str]) -> Exception:
    """Return the error for a name that the catalog lacks, of the class that its kind has."""
    message = f"Unknown {NOUNS[kind]} {name!r}. {suggestion(name, known, {})}"
    if kind == PROGRAM:
        return UnsupportedBinaryError(message, utility=name)
    return RuntimeError(message) if kind == HEADER else ValueError(message)


def not_found(search: FileSearch, pin: int | None) -> str:
    """Return the message for a search that found nothing: the cause, what was tried, the fix."""
    artifact = search.artifact
    subject = f"The {NOUNS[artifact.kind]} {artifact.name}"
    if not artifact.files:
        return f"{subject} is not available on {sys.platform}."
    of_major = "" if pin is None else f" of CUDA {pin}"
    lines = [f"{subject}{of_major} was not found.", *sentences(search.unusable)]
    for file in search.passed_over:
        lines.append(f"Found instead: {file.path} ({in_words(search.catalog, file.majors)})")
    steps = [place for place in search.tried if not isinstance(place, Home)]
    lines += places_tried(artifact, artifact.files, steps)
    lines.append(_how_to_install(search))
    return "\n".join(map(printable, lines))


def mix_warning(search: FileSearch, file: File, guide: Candidate) -> str:
    """Return the warning for a copy of another major than the library that it should agree with."""
    catalog = search.catalog
    state = "is loaded" if guide.handle else "would be loaded"
    cause = (
        f"Mixing CUDA majors: {file.path} is {in_words(catalog, file.majors)}, but "
        f"{guide.full_path()}, which {state}, is {in_words(catalog, guide.majors)}."
    )
    if file.may_be(search.wanted):  # it is what the pin asked for
        return f"{cause} Pin the same major for the loads."
    return f"{cause} {_how_to_install(search)}"


def _how_to_install(search: FileSearch) -> str:
    return _advice.how_to_install(search.catalog, search.artifact, search.root, search.wanted)
