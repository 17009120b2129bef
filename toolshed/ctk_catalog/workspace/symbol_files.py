"""The format of the files in catalog/symbols/, one for each library. docs/symbols.md describes it.

A symbol that a library still has ends in an open range, so that a bump's diff shows only the
symbols that came or went.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from ..errors import Error
from ..model.evidence import RecordKey
from ..model.exports import Exports, Readings
from ..model.platform import Platform
from ..model.release import Label
from ..text import decode
from .disk import content

FORMAT = "format 1"
_SUFFIX = ".txt"


class SymbolFiles(Mapping[str, Exports]):
    """The exports of each library that has a file. A file is read when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[str, Exports] = {}
        self.mended: dict[str, Exports] = {}  # what `mend` found, which is yet to be written

    def mend(self) -> None:
        """Join the two sides of each file that a git merge left in conflict, and check the rest.

        No choice of lines is right there: each side's ranges leave out the other's release.
        """
        from . import unmerged  # which imports subprocess

        for name, sides in unmerged.sides(self.folder).items():
            if name.endswith(_SUFFIX):
                joined = Exports()
                for data in sides:
                    joined = joined.joined(parse(data, self.folder / name))
                self.mended[name.removesuffix(_SUFFIX)] = joined
        self._read.update(self.mended)
        list(self.values())

    def path_of(self, library: str) -> Path:
        return self.folder / f"{library}{_SUFFIX}"

    def __getitem__(self, library: str) -> Exports:
        if library not in self._read:
            data = content(self.path_of(library))
            if data is None:
                raise KeyError(library)
            self._read[library] = parse(data, self.path_of(library))
        return self._read[library]

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in sorted(self.folder.glob(f"[!.]*{_SUFFIX}")))

    def __len__(self) -> int:
        return len(list(iter(self)))


class Completed(Mapping[str, Exports]):
    """A workspace's own symbols, and those of *others* for its records that were never read."""

    def __init__(
        self, own: SymbolFiles, others: SymbolFiles, has_record: Callable[[RecordKey], bool]
    ) -> None:
        self._own, self._others, self._has_record = own, others, has_record

    def __getitem__(self, library: str) -> Exports:
        own = self._own.get(library, Exports())
        others = self._others.get(library, Exports())
        lacking = set(filter(self._has_record, others.read - own.read))
        return own.joined(others.only_where(lacking.__contains__)) if lacking else own

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._own, *self._others}))

    def __len__(self) -> int:
        return len(list(iter(self)))


class _Axes:
    """The labels and platforms of a file's readings, against which its ranges are written."""

    def __init__(self, read: Readings) -> None:
        self.labels = sorted({key.label for key in read}, key=lambda label: label.sort_key)
        self.place = {label: place for place, label in enumerate(self.labels)}
        self.keys: dict[Platform, dict[int, RecordKey]] = {platform: {} for platform in Platform}
        for key in read:
            self.keys[key.platform][self.place[key.label]] = key
        self._place_of_text = {str(label): place for label, place in self.place.items()}

    def spell(self, having: Readings) -> str:
        """Return one set of ranges if it holds on every platform, or else a set for each."""
        places: dict[Platform, set[int]] = defaultdict(set)
        for key in having:
            places[key.platform].add(self.place[key.label])
        if ranges := self._shared_ranges(places, list(Platform)):
            return ranges
        platforms = [platform for platform in Platform if platform in places]
        if ranges := self._shared_ranges(places, platforms):
            return f"{','.join(platforms)}:{ranges}"
        return " ".join(f"{each}:{self._shared_ranges(places, [each])}" for each in platforms)

    def readings(self, text: str) -> Readings:
        """Return what `spell` was given."""
        having = []
        for part in text.split():
            names, _, ranges = part.rpartition(":")
            for first, last in map(self._ends, ranges.split(",")):
                for platform in map(Platform, names.split(",")) if names else Platform:
                    keys = self.keys[platform]
                    having += [key for place, key in keys.items() if first <= place <= last]
        return frozenset(having)

    def _shared_ranges(self, places: Mapping[Platform, set[int]], on: Sequence[Platform]) -> str:
        """Return the ranges of a symbol, or nothing if those platforms disagree on a release."""
        present: set[int] = set()
        absent: set[int] = set()
        for platform in on:
            own = places.get(platform, set())
            present |= own
            absent |= self.keys[platform].keys() - own
        if present & absent:
            return ""
        read = sorted(present | absent)
        ranges = []
        for is_present, run in groupby(read, present.__contains__):
            if is_present:
                first, *rest = run
                last = rest[-1] if rest else first
                ranges.append(self._range(first, last, is_open=last == read[-1]))
        return ",".join(ranges)

    def _range(self, first: int, last: int, is_open: bool) -> str:
        if is_open:
            return f"{self.labels[first]}-"
        if first == last:
            return str(self.labels[first])
        return f"{self.labels[first]}-{self.labels[last]}"

    def _ends(self, text: str) -> tuple[int, int]:
        first, dash, last = text.partition("-")
        if dash and not last:
            return self._place_of_text[first], len(self.labels)
        return self._place_of_text[first], self._place_of_text[last or first]


def dump(exports: Exports) -> bytes:
    axes = _Axes(exports.read)
    lines = [FORMAT]
    for place, label in enumerate(axes.labels):
        platforms = [platform for platform in Platform if place in axes.keys[platform]]
        lines.append(f"read {label} {' '.join(platforms)}")
    symbols = []
    for having, names in exports.groups.items():
        ranges = axes.spell(having)
        symbols += [f"{name} {ranges}" for name in names]
    return "\n".join([*lines, "", *sorted(symbols), ""]).encode()


def parse(data: bytes, path: Path) -> Exports:
    lines = [line.strip() for line in decode(data).splitlines()]
    if lines[:1] != [FORMAT] and "".join(lines[:1]).startswith("format "):
        raise Error(f"{path} has symbol {lines[0]}, which is unknown. Upgrade ctk-catalog.")
    try:
        return _exports(lines)
    except (ValueError, KeyError) as error:
        raise Error(
            f"{path} is not a file of symbols: {error}. Restore it from version control."
        ) from error


def _exports(lines: list[str]) -> Exports:
    if lines[:1] != [FORMAT]:
        raise ValueError(f"it does not begin with {FORMAT!r}")
    end_of_heading = lines.index("") if "" in lines else len(lines)
    read = []
    for line in lines[1:end_of_heading]:
        word, label, *platforms = line.split()
        if word != "read":
            raise ValueError(f"{line!r} is not a line of its heading")
        parsed = Label.from_stored(label)
        read += [RecordKey(parsed, Platform(platform)) for platform in platforms]
    names_by_ranges = defaultdict(list)
    for line in filter(None, lines[end_of_heading:]):
        name, ranges = line.split(None, 1)
        names_by_ranges[ranges].append(name)
    axes = _Axes(frozenset(read))
    groups: dict[Readings, frozenset[str]] = defaultdict(frozenset)
    for ranges, names in names_by_ranges.items():
        groups[axes.readings(ranges)] |= frozenset(names)
    return Exports(frozenset(read), dict(groups))
