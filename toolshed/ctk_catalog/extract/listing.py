"""Names from the text that `7z l` prints, with or without -ba and -slt."""

import re
from collections.abc import Iterator
from typing import IO

from ..text import decode
from .member import Unreadable, check_limits, clean

MAX_BYTES = 32 * 2**20  # a real one has under 2 MB, or 6 MB with -slt

_ARCHIVE = re.compile(r"listing archive:\s*(.*)", re.IGNORECASE)
_HEADING = re.compile(r"date\s+time\s+attr\s", re.IGNORECASE)
_RULE = re.compile(r"-{10,}\s+-{5}\s.*")
# Sizes too wide for their columns shift the name, and the date and either size may be blank.
_ENTRY = re.compile(
    r"(?:[-0-9]{10}\s+[:.0-9]+\s+)?([D.])[R.][H.][S.][A.]\s+(?:[0-9]+\s+){0,2}(.+)", re.IGNORECASE
)
_PROPERTY = re.compile(r"([A-Za-z][A-Za-z ]{0,40}?) =(?: (.*))?")
_FAILURE = re.compile(r"(?:open )?errors?:(?! *[0-9]+$)(.*)", re.IGNORECASE)
_FIRST_BLOCK = "-" * 10
_AGAIN = "Run `7z l` again, or pass the .exe itself."

Lines = list[tuple[int, str]]


def archives(file: IO[bytes]) -> Iterator[tuple[str, list[str]]]:
    """The name and the files of each archive in a listing."""
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Unreadable(
            f"is no installer or archive, and is over the limit of {MAX_BYTES >> 20} MB for a listing."
        )
    text = decode(data)
    sections = list(_sections(text))
    for index, (name, lines) in enumerate(sections):
        if index == 0 and len(sections) > 1:
            continue  # whatever stands above the first archive
        _refuse_failure(lines)
        if any(_HEADING.match(line) for _, line in lines):
            paths = _table(lines)
        elif any(_ENTRY.fullmatch(line) for _, line in lines):
            paths = _bare(lines, is_terminated=text.endswith(("\n", "\r")))
        elif not (paths := _blocks(lines)):
            if name:
                raise _incomplete(lines, "before the first file")
            raise Unreadable(
                "is not a 7z listing, nor an installer, archive or wheel.",
                "See `update-catalog --help`.",
            )
        check_limits(len(paths))
        yield clean(name).rpartition("/")[2], [clean(path) for path in paths]


def _sections(text: str) -> Iterator[tuple[str, Lines]]:
    name = ""
    lines: Lines = []
    for number, match in enumerate(re.finditer(r"([^\r\n]*)(?:\r*\n|\r|\Z)", text), 1):
        if not (line := match[1].strip().lstrip("\ufeff")):
            continue
        if archive := _ARCHIVE.fullmatch(line):
            yield name, lines
            name, lines = archive[1], []
        lines.append((number, line))
        check_limits(len(lines) // 12)  # -slt gives about ten lines to a member
    yield name, lines


def _refuse_failure(lines: Lines) -> None:
    """Given a cut installer, 7-Zip lists the sections of its stub under a footer that looks fine."""
    for index, (number, line) in enumerate(lines):
        if failure := _FAILURE.fullmatch(line):
            cause = failure[1].strip() or "".join(line for _, line in lines[index + 1 : index + 2])
            raise Unreadable(
                f'lists an incomplete or damaged archive: 7-Zip says "{cause}" at line {number}.',
                "Download the installer again.",
            )


def _table(lines: Lines) -> list[str]:
    paths = []
    rules_to_come = 0
    for number, line in lines:
        if _HEADING.match(line):
            rules_to_come = 2
        elif _RULE.fullmatch(line):
            rules_to_come = max(0, rules_to_come - 1)
        elif rules_to_come and (entry := _ENTRY.fullmatch(line)):
            if entry[1] == ".":
                paths.append(entry[2])
        elif rules_to_come and number != lines[-1][0]:
            raise Unreadable(
                f"has no file entry at line {number}; a console may have wrapped it.", _AGAIN
            )
    if rules_to_come:
        raise _incomplete(lines, "before the closing rule")
    return paths


def _bare(lines: Lines, is_terminated: bool) -> list[str]:
    """With no footer, only a last line that stops short shows a cut."""
    if not is_terminated and not re.search(r"\.(dll|(?!dl?$)[a-z]+)$", lines[-1][1], re.IGNORECASE):
        raise _incomplete(lines, "in the middle of a name")
    return [entry[2] for _, line in lines if (entry := _ENTRY.fullmatch(line)) and entry[1] == "."]


def _blocks(lines: Lines) -> list[str]:
    blocks: list[dict[str, str]] = []
    for _, line in lines:
        if line == _FIRST_BLOCK:
            blocks.clear()
        elif match := _PROPERTY.fullmatch(line):
            if match[1].lower() == "path":
                blocks.append({})
            if blocks:
                blocks[-1][match[1].lower()] = match[2] or ""
    if not blocks or any("type" in block for block in blocks):
        return []  # these describe the archive, not its files
    if blocks[0].keys() - blocks[-1].keys() or "size" not in blocks[-1]:
        raise _incomplete(lines, "in the middle of an entry")
    return [block["path"] for block in blocks if not block.get("attributes", "").startswith("D")]


def _incomplete(lines: Lines, where: str) -> Unreadable:
    return Unreadable(
        f"stops at line {lines[-1][0]}, {where}, so the listing is incomplete.", _AGAIN
    )
