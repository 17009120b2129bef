"""Decode what users saved, and keep names from an input as plain text wherever they are written."""

import json
import re
from collections.abc import Iterable


def decode(data: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), "replace")


def printable(text: str) -> str:
    """Spell out line breaks, terminal escapes and anything else that would act instead of show."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def python_string(text: str, quote: str = '"') -> str:
    return quote + text.encode("unicode_escape").decode().replace(quote, "\\" + quote) + quote


def markdown_code(text: str) -> str:
    """A code span that *text* cannot close."""
    text = printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def columns(rows: Iterable[Iterable[str]]) -> list[str]:
    """The lines of an aligned table."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def natural(text: str) -> list[int | str]:
    """A sort key under which 9 comes before 10."""
    return [
        int(part) if index % 2 else part
        for index, part in enumerate(re.split(r"([0-9]{1,18})", text))
    ]
