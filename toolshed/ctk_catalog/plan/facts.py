"""What a binary shows about a catalogued library: its name, its wheel folder and what it links."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import names
from ..catalog.model import NAME_FIELDS, WHEEL_FOLDER_FIELDS, Catalog, Descriptor, folded
from ..evidence import Binary
from ..releases import Release

# The release is None where the input did not tell it.
Sighting = tuple[Release | None, Binary]


class Key(NamedTuple):
    library: str
    field: str
    folded_value: str


class Fact(NamedTuple):
    library: str
    field: str
    value: str
    proof: Binary
    first: Release | None
    last: Release | None


def gather(catalog: Catalog, sightings: Iterable[Sighting]) -> dict[Key, Fact]:
    """Each fact once, with the first sighting for its proof. Pass them oldest first, and those of no release last."""
    # Most rows repeat in every release, so they are grouped before anything is looked up.
    spans: dict[object, tuple[Binary, list[Release]]] = {}
    for release, binary in sightings:
        _, seen = spans.setdefault(
            (binary.name, binary.layout, binary.folder, binary.needed), (binary, [])
        )
        if release:
            seen.append(release)
    facts: dict[Key, Fact] = {}
    for binary, seen in spans.values():
        first, last = (seen[0], seen[-1]) if seen else (None, None)
        for library, field, value in _shown_by(catalog, binary):
            key = Key(library, field, folded(field, value))
            known = facts.setdefault(key, Fact(library, field, value, binary, first, last))
            if last and known.last and last > known.last:
                facts[key] = known._replace(last=last)
    return facts


def _shown_by(catalog: Catalog, binary: Binary) -> Iterator[tuple[str, str, str]]:
    owner = catalog.owner(binary.name)
    if owner is None or owner.packaged_with == "driver":
        return
    yield owner.name, NAME_FIELDS[binary.system], _spelling(owner, binary.name)
    if binary.layout == "wheel" and binary.folder:
        yield owner.name, WHEEL_FOLDER_FIELDS[binary.system], binary.folder
    for linked in filter(None, map(catalog.owner, binary.needed or ())):
        if linked is not owner:
            yield owner.name, "dependencies", linked.name


def _spelling(owner: Descriptor, name: str) -> str:
    """A DLL name that has lost its letter case gets that of its library."""
    if (
        names.system_of(name) == "windows"
        and name in (name.lower(), name.upper())
        and names.stem(name) == owner.name.lower()
    ):
        return owner.name + name[len(owner.name) :].lower()
    return name
