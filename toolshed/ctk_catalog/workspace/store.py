"""The store of readings in a folder: read it, and work out the files that a change to it takes.

A run that reads something new adds one pair of files and edits none. Its readings use only its own
file of symbols, so nothing that another branch removes can be missed after a merge.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..errors import Error
from ..model.binary import Binary
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..model.reading import Reading, SymbolLines, digest
from ..text import decode
from . import disk, reading_files
from .disk import Change
from .reading_files import RESTORE, Entries, parsing

_MIGRATED = f"The evidence is migrated to format {reading_files.FORMAT}, which older tools refuse."


# Returns the symbols that the tool's own evidence has for a package's library, if it has them.
KnownSymbols = Callable[[Binary], frozenset[str] | None]


class _Stored(NamedTuple):
    pairs: dict[str, Entries]  # by the name that both of a pair's files have
    migrated: dict[str, SymbolLines]  # the symbols of a pair that is not written yet
    outdated: list[Path]  # the files of earlier formats
    versions: dict[Path, object]  # of the files of readings


class Store(SymbolLines):
    """The evidence in one folder, and as a mapping its sets of symbols. Both are read on demand."""

    def __init__(self, folder: Path, catalog: Catalog, known: KnownSymbols) -> None:
        """Open *folder*. *catalog* and *known* make up for what earlier formats do not tell."""
        self.readings_folder = folder / "releases"
        self.symbols_folder = folder / "symbols"
        self.folders = (self.readings_folder, self.symbols_folder, folder / "undated")
        self._catalog, self._known = catalog, known
        self._lines: dict[str, SymbolLines] = {}

    def is_current(self) -> bool:
        """Tell whether the folder is known to hold just what has been read from it so far."""
        if "_stored" not in vars(self):
            return True
        if self._lines or self._stored.outdated:
            return False  # files of symbols were read too
        return self._stored.versions == self._versions_of_files()

    @cached_property
    def evidence(self) -> Evidence:
        pairs = self._stored.pairs.values()
        return Evidence((reading for entries in pairs for reading in _live(entries)), self)

    def path_of(self, reading: Reading) -> Path:
        """Return the file that holds a reading, or the folder if it is in one of an old format."""
        for name, entries in self._stored.pairs.items():
            if entries.get(reading.id) and name not in self._stored.migrated:
                return self._readings_path(name)
        return self.readings_folder

    def __getitem__(self, set_digest: str) -> str:
        name = self._pair_by_digest[set_digest]
        line = self._symbol_lines(name).get(set_digest, "")
        if digest(line) != set_digest:
            raise Error(self._damage(name))
        return line

    def __iter__(self) -> Iterator[str]:
        return iter(self._pair_by_digest)

    def __len__(self) -> int:
        return len(self._pair_by_digest)

    def faults(self) -> Iterator[str]:
        """Yield a line for each file of symbols that lacks a part of what its readings name."""
        for name, entries in self._stored.pairs.items():
            lines = self._symbol_lines(name)
            if any(digest(lines.get(each, "")) != each for each in _digests(_live(entries))):
                yield self._damage(name)

    def changes(self, new: Evidence) -> list[Change]:
        """Return what makes the store hold *new*, in the order to write it.

        Symbols are written before their readings and removed before them too. So the readings
        always tell whether a killed command has work left.
        """
        kept = {reading.id for reading in new.readings}
        stored = {reading.id for reading in self.evidence.readings}
        files: dict[Path, bytes | None] = {}
        for name, entries in self._stored.pairs.items():
            if name in self._stored.migrated or any(entries[key] for key in entries.keys() - kept):
                left = {key: each if key in kept else None for key, each in entries.items()}
                files |= self._pair(name, left, self._symbol_lines(name))
        files |= dict.fromkeys(self._stored.outdated)
        if added := [reading for reading in new.readings if reading.id not in stored]:
            name, entries = _new_pair(added)
            lines = {each: new.symbol_line(each) for each in sorted(_digests(added))}
            files |= self._pair(name, entries, lines)
        for path in _listed(self.symbols_folder, ".txt"):
            if path.stem not in self._stored.pairs and path.read_bytes().startswith(b"format "):
                files.setdefault(path, None)  # a killed run left it
        notice = _MIGRATED if self._stored.outdated else ""
        changes = disk.compare(files)
        return [
            each._replace(is_folded=each.path.suffix == ".txt", notice=notice) for each in changes
        ]

    def _pair(self, name: str, entries: Entries, lines: SymbolLines) -> dict[Path, bytes | None]:
        readings = _live(entries)
        used = _digests(readings)
        lines = {each: names if each in used else "" for each, names in lines.items()}
        return {
            self._symbols_path(name): reading_files.dump_symbols(lines) if used else None,
            self._readings_path(name): reading_files.dump_readings(entries) if readings else None,
        }

    @cached_property
    def _stored(self) -> _Stored:
        pairs = {}
        old_records = {}
        versions = self._versions_of_files()
        for path in versions:
            with parsing(path):
                data = path.read_bytes()
                if (entries := reading_files.parse_readings(data)) is not None:
                    pairs[path.stem] = entries
                else:
                    old_records[path] = json.loads(decode(data))
        if not old_records:
            return _Stored(pairs, {}, [], versions)
        from .migrate import migrate

        symbol_files = _listed(self.symbols_folder, ".txt")
        old_symbols = [each for each in symbol_files if not _is_of_a_pair(each)]
        readings, lines = migrate(old_records, old_symbols, self._catalog, self._known)
        # A migration that was killed has written its readings and left some of the old files.
        written = {reading.id for entries in pairs.values() for reading in _live(entries)}
        migrated: dict[str, SymbolLines] = {}
        if readings := [reading for reading in readings if reading.id not in written]:
            name, entries = _new_pair(readings)
            pairs[name] = entries
            migrated[name] = {each: lines[each] for each in sorted(_digests(readings))}
        return _Stored(pairs, migrated, [*old_records, *old_symbols], versions)

    def _versions_of_files(self) -> dict[Path, object]:
        """Return each file of readings, with what changes whenever it is edited or replaced."""
        versions: dict[Path, object] = {}
        for folder in self.folders:
            for path in _listed(folder, ".json"):
                status = path.stat()
                versions[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
        return versions

    @cached_property
    def _pair_by_digest(self) -> dict[str, str]:
        found = {}
        for name, entries in self._stored.pairs.items():
            found.update(dict.fromkeys(_digests(_live(entries)), name))
        return found

    def _symbol_lines(self, name: str) -> SymbolLines:
        if name in self._stored.migrated:
            return self._stored.migrated[name]
        if name not in self._lines:
            data = disk.content(self._symbols_path(name))
            self._lines[name] = reading_files.SymbolsFile(data or b"")
        return self._lines[name]

    def _damage(self, name: str) -> str:
        path = self._symbols_path(name)
        state = "cut short or damaged" if path.exists() else "missing"
        return f"{path}: this file of symbols is {state}. {RESTORE}"

    def _readings_path(self, name: str) -> Path:
        return self.readings_folder / f"{name}.json"

    def _symbols_path(self, name: str) -> Path:
        return self.symbols_folder / f"{name}.txt"


def _new_pair(readings: Sequence[Reading]) -> tuple[str, Entries]:
    """Return the name and entries of a new pair. The name has its labels and a digest."""

    def order(reading: Reading) -> tuple[object, ...]:
        label = reading.label.sort_key if reading.label else ()
        return label, reading.platform, reading.origin.name, reading.id

    entries = {reading.id: reading for reading in sorted(readings, key=order)}
    labels = [str(each.label) for each in entries.values() if each.label] or ["undated"]
    contents = reading_files.dump_readings(entries).decode()
    return "-".join([*dict.fromkeys((labels[0], labels[-1])), digest(contents)[:8]]), entries


def _live(entries: Entries) -> list[Reading]:
    return [reading for reading in entries.values() if reading]


def _digests(readings: Iterable[Reading]) -> set[str]:
    return {row.symbols for reading in readings for row in reading.libraries if row.symbols}


def _is_of_a_pair(symbols_file: Path) -> bool:
    """Tell whether a file of symbols is named for a run, and not for a library as in format 1."""
    return not symbols_file.stem.isidentifier()


def _listed(folder: Path, suffix: str) -> list[Path]:
    """Return the files in a folder. Unlike glob, refuse one that cannot be read."""
    if not os.path.lexists(folder):
        return []
    try:
        found = sorted(os.listdir(folder))
    except OSError as error:
        raise Error(f"Cannot read the evidence in {folder}: {error.strerror}.") from error
    return [folder / name for name in found if name.endswith(suffix) and name[0] != "."]
