"""Render the files of templates/ over the view."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from ..model.platform import Platform
from ..model.release import Release
from ..model.spans import Span
from ..text import markdown_code
from .literals import literal
from .view import ArtifactView, Library, Majors, ScannedPlatform, View


def render(template: str, view: View, **more: object) -> str:
    """Return the text that templates/<template>.jinja makes of the view, and of *more*."""
    return _environment().get_template(f"{template}.jinja").render(view._asdict() | more)


def _by_name(
    libraries: Iterable[Library], attribute: str, reverse: bool = False
) -> dict[str, tuple[str, ...]]:
    """Map the name of each library that has any values in *attribute* to those values."""
    table = {}
    for library in libraries:
        values = tuple(attrgetter(attribute)(library))
        if values:
            table[library.name] = values[::-1] if reverse else values
    return table


def _names(libraries: Iterable[Library]) -> tuple[str, ...]:
    return tuple(library.name for library in libraries)


def _cells(
    entry: Library | ArtifactView, platform: Platform, scanned: ScannedPlatform, majors: Majors
) -> Iterator[str]:
    """Yield an entry's cell of SUPPORT.md for each major."""
    looked_at = scanned.toolkit_majors if entry.packaged_with == "ctk" else scanned.separate_majors
    for major in majors:
        if names := entry.history[platform].get(major):
            yield "<br>".join([_with_releases(name, spans) for name, spans in names.items()])
        else:
            yield "not seen" if major in looked_at else "not scanned"


def _with_releases(name: str, spans: Sequence[Span]) -> str:
    words = [markdown_code(name)]
    if spans:
        words.append(", ".join(map(str, spans)))
    if unread := [str(release) for span in spans for release in span.unread]:
        words.append(f"(not read: {', '.join(unread)})")
    return " ".join(words)


def _version(releases: Sequence[Release]) -> str:
    """Return the loader's version. It ends in the newest release, so that a bump is an upgrade."""
    return f"0.1.{releases[0] if releases else 0}"


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Keeps templates compiled where Python keeps modules, and like it does without if it must."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        bytecode_cache=_CompiledTemplates(str(Path(__file__).with_name("__pycache__"))),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        literal=literal,
        code=markdown_code,
        by_name=_by_name,
        names=_names,
        version=_version,
        cells=_cells,
    )
    return environment
