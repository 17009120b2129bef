"""Read hand-written TOML strictly: every mistake is an error that says where it is."""

import difflib
import io
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Error
from ..text import decode

MAX_BYTES = 256 * 1024
# tomllib needs memory in the square of a dotted key's length: 400 MB for a key of 20 kB.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


@dataclass(frozen=True)
class Table:
    place: str  # like "grid.toml, row 2"
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Table":
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Error(f"{path} is larger than the limit of {MAX_BYTES // 1024} kB. Split it.")
        text = io.StringIO(decode(data), newline=None).read()
        if _LONG_KEY.search(text):
            raise Error(f"{path} has a dotted key longer than the limit of 32 parts.")
        try:
            # Every number here is a version, and as a float 3.10 would be 3.1.
            return cls(str(path), tomllib.loads(text, parse_float=str))
        except (ValueError, RecursionError) as error:
            raise Error(
                f"{path} is not valid TOML: {error}.", *_faulty_line(text, error)
            ) from error

    def error(self, message: str) -> Error:
        return Error(f"{self.place}: {message}")

    def expect(self, *required: str, optional: tuple[str, ...] = ()) -> None:
        known = (*required, *optional)
        for key in self.values:
            if key not in known:
                close = difflib.get_close_matches(key.lower(), known, 1)
                fix = (
                    f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(known)}."
                )
                raise self.error(f"{key!r} is not a key here. {fix}")
        for key in required:
            if key not in self.values:
                raise self.error(f"{key!r} is missing.")

    def text(self, key: str) -> str:
        """A string or a number, or an array of them joined by spaces."""
        value = self.values[key]
        items = value if isinstance(value, list) else [value]
        if not all(type(item) is str or (type(item) is int and item < 1000) for item in items):
            raise self.error(f"{key!r} must be text, or an array of text.")
        return " ".join(map(str, items)).strip()

    def table(self, key: str) -> "Table":
        if not isinstance(value := self.values.get(key, {}), dict):
            raise self.error(f"{key!r} must be a table.")
        return Table(f"{self.place}, {key}", value)

    def tables(self, key: str) -> list["Table"]:
        values = self.values.get(key, [])
        if not isinstance(values, list) or not set(map(type, values)) <= {dict}:
            raise self.error(
                f"{key!r} must be an array of tables, each under a header in [[double brackets]]."
            )
        return [
            Table(f"{self.place}, {key} {number}", value) for number, value in enumerate(values, 1)
        ]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this table's place in front of an error about one of its values."""
        try:
            yield
        except Error as error:
            raise Error(f"{self.place}: {error.args[0]}", *error.args[1:]) from error


def _faulty_line(text: str, error: Exception) -> list[str]:
    """Printing it spells out what the eye misses, such as a no-break space."""
    match = re.search(r"\(at line ([0-9]+), column [0-9]+\)\Z", str(error))
    lines = text.split("\n")
    return [f"Line {match[1]} is: {lines[int(match[1]) - 1][:200]}"] if match else []
