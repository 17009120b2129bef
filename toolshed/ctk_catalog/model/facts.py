"""Facts: what a file shows about its descriptor. They are what a merge adds to the catalog."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import names
from .binary import Layout
from .catalog import Catalog, folded
from .entry import WHEEL_FOLDER_FIELDS, Entry
from .evidence import Row, Sighting
from .lower_limit import within_limit
from .platform import System
from .release import Label


class Key(NamedTuple):
    """A fact's identity, which ignores letter case where Windows does."""

    library: str  # the key of an entry, which may be an artifact's
    field: str
    folded_value: str

    @classmethod
    def of(cls, library: str, field: str, value: str) -> "Key":
        return cls(library, field, folded(field, value))


class Fact(NamedTuple):
    """One value of one field of a descriptor: a name, a wheel folder or a dependency."""

    library: str
    field: str
    value: str
    proof: Row  # the first file that showed it
    first: Label | None
    last: Label | None

    @property
    def key(self) -> Key:
        return Key.of(self.library, self.field, self.value)


def gather(catalog: Catalog, sightings: Iterable[Sighting]) -> dict[Key, Fact]:
    """Return each fact once, but none that only releases below the catalog's limit show.

    Pass the sightings oldest first, and those of no release last.
    """
    facts: dict[Key, Fact] = {}
    for row, first, last in _grouped(within_limit(catalog, sightings)):
        for fact in _shown_by(catalog, row, first, last):
            key = fact.key
            known = facts.setdefault(key, fact)
            if last and known.last and known.last < last:
                facts[key] = known._replace(last=last)
    return facts


def declared(catalog: Catalog) -> set[Key]:
    """Return a key for each value in the fields that the tool adds to."""
    keys = set()
    for entry in catalog.entries:
        for field in entry.MERGED_FIELDS:
            for value in entry.values(field):
                keys.add(Key.of(entry.key, field, value))
    for descriptor in catalog.descriptors:
        for name in descriptor.optional_dependencies:
            keys.add(Key.of(descriptor.name, "dependencies", name))
    return keys


def _grouped(sightings: Iterable[Sighting]) -> Iterator[tuple[Row, Label | None, Label | None]]:
    """Yield each distinct row with its first and last label. Most repeat in every release."""
    groups: dict[object, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        groups[sighting.row.identity].append(sighting)
    for group in groups.values():
        yield group[0].row, _first_label(group), _first_label(reversed(group))


def _first_label(sightings: Iterable[Sighting]) -> Label | None:
    for label, _ in sightings:
        if label:
            return label
    return None


def _shown_by(
    catalog: Catalog, row: Row, first: Label | None, last: Label | None
) -> Iterator[Fact]:
    owner = catalog.entry_of(row)
    # A toolkit holds only stubs of the driver's libraries, so their descriptors are authored.
    if owner is None or owner.in_driver:
        return
    shown = [(owner.NAME_FIELDS[row.system], _spelling(owner, row.name))]
    if row.layout is Layout.WHEEL and row.folder:
        shown.append((catalog.field_on(row.platform, WHEEL_FOLDER_FIELDS[row.system]), row.folder))
    if catalog.windows_arches and row.system is System.WINDOWS:
        shown.append(("windows_arches", catalog.windows_arches[row.platform.arch]))
    for name in row.needed or ():
        linked = catalog.owner(name)
        if linked and linked is not owner:
            shown.append(("dependencies", linked.name))
    for field, value in shown:
        yield Fact(owner.key, field, value, row, first, last)


def _spelling(owner: Entry, name: str) -> str:
    """Give a DLL name that has lost its letter case that of its library."""
    has_lost_case = names.is_dll(name) and name in (name.lower(), name.upper())
    if has_lost_case and names.stem(name) == owner.name.lower():
        return owner.name + name[len(owner.name) :].lower()
    return name
