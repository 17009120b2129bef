"""A titled table, and its two renderings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..text import columns, markdown_code

# A string is our own words. Whatever came from an input goes in a list, and is rendered as code.
Cell = str | list[str]
Row = tuple[Cell, ...]

KINDS = {
    "linux_sonames": "SONAME",
    "windows_dlls": "DLL",
    "dependencies": "dependency",
    "site_packages_linux": "Linux folder",
    "site_packages_windows": "Windows folder",
}


class Section(NamedTuple):
    """Left out when it has no rows."""

    title: str
    heading: tuple[str, ...]
    rows: Sequence[Row]
    note: str = ""
    is_decision: bool = False
    is_folded: bool = False  # detail: folded away in Markdown, and not printed on a terminal
    terminal_columns: int | None = None  # the rest would make the lines too long


def terminal(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        if section.rows and not section.is_folded:
            yield f"{'To decide: ' if section.is_decision else ''}{section.title}"
            if section.note:
                yield f"  {section.note}"
            rows = (
                [", ".join(cell) if isinstance(cell, list) else cell for cell in row]
                for row in section.rows
            )
            yield from (
                f"  {line}" for line in columns(row[: section.terminal_columns] for row in rows)
            )
            yield ""


def markdown(section: Section, level: int) -> Iterator[str]:
    if not section.rows:
        return
    if section.is_folded:
        yield f"<details>\n<summary>{section.title} ({len(section.rows)})</summary>"
    else:
        yield f"{'#' * level} {section.title}"
    if section.note:
        yield section.note
    lines = [
        section.heading,
        ("---",) * len(section.heading),
        *(map(_markdown_cell, row) for row in section.rows),
    ]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if section.is_folded:
        yield "</details>"


def _markdown_cell(cell: Cell) -> str:
    text = ", ".join(map(markdown_code, cell)) if isinstance(cell, list) else cell
    return text.replace("|", "\\|")  # a bar ends the cell even inside a code span
