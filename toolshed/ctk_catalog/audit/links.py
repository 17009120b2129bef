"""The catalogued libraries that a binary uses, each with the symbols that it takes from it."""

from dataclasses import dataclass, field
from functools import cached_property

from ..model import names
from ..model.evidence import RecordKey
from ..model.exports import Readings
from ..model.platform import Platform
from ..model.release import Release
from .history import History, LibraryHistory
from .majors import Majors
from .package import Built, Package, without_hash

_NOT_RECORDED = ("_Z", "?", "#")  # C++ names, and ordinals


@dataclass(frozen=True)
class Lack:
    """What a release does not have of one link."""

    name: bool = False
    symbols: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.name or bool(self.symbols)


@dataclass
class Link:
    name: str  # as the binary has it
    packaged_with: str
    platform: Platform
    history: LibraryHistory
    copies: list[Built]  # those in the binary's own package
    is_linked: bool = True  # if not, the binary counts on something else to load it
    symbols: set[str] = field(default_factory=set)
    # Imports that the evidence cannot speak for, and those that may or may not be this library's.
    unknown_symbols: set[str] = field(default_factory=set)

    @property
    def is_of_the_toolkit(self) -> bool:
        return self.packaged_with == "ctk"

    @property
    def is_bundled(self) -> bool:
        """No release has a renamed library, so it is the binary's own even if it was not given."""
        return bool(self.copies) or without_hash(self.name) != self.name

    @cached_property
    def original_name(self) -> str:
        return self.history.recorded_name(without_hash(self.name))

    @cached_property
    def majors(self) -> Majors:
        return self.history.majors_of(self.original_name)

    @cached_property
    def readings(self) -> dict[str, Readings]:
        """Where each symbol was seen, in the order of their names."""
        return {name: self.history.exports.readings_with(name) for name in sorted(self.symbols)}

    def lack_in(self, release: Release) -> Lack | None:
        """Return what a release lacks, which may be nothing; or None if that is not known."""
        key = RecordKey(release, self.platform)
        is_listed = key in self.history.rows
        has_name = self.history.has_name(key, self.original_name)
        lacks_name = not self.majors.has(release.major) or (is_listed and not has_name)
        if key in self.history.exports.read:
            symbols = [name for name, seen in self.readings.items() if key not in seen]
            return Lack(lacks_name, tuple(symbols))
        if lacks_name or (has_name and not self.symbols):
            return Lack(lacks_name)
        return None

    def missing_from_copies(self) -> list[str]:
        """Return the symbols that the package's own copy lacks, if it has one."""
        exports = [each.contents.exports for each in self.copies if each.contents.exports]
        if not exports:
            return []
        return sorted(name for name in self.symbols if not any(name in each for each in exports))


def of(binary: Built, package: Package, history: History) -> list[Link]:
    """Return the binary's links in its own order, and then those that it only imports from."""
    links: dict[str, Link] = {}
    for name in binary.contents.needed:
        owner = history.catalog.owner(without_hash(name))
        if owner and names.canonical(name) not in links:
            links[names.canonical(name)] = Link(
                name,
                owner.packaged_with,
                binary.contents.platform,
                history.libraries[owner.name],
                package.copies_of(name, binary),
            )
    of_the_toolkit = [link for link in links.values() if link.is_of_the_toolkit]
    unlinked: dict[str, Link] = {}
    for symbol, library, is_weak in binary.contents.imports:
        if is_weak:
            continue
        if library is None:
            # An import without a version tag goes to the first library that ever had it.
            having = [each for each in of_the_toolkit if each.history.exports.readings_with(symbol)]
            if having:
                having[0].symbols.add(symbol)
            elif supplier := history.suppliers.get(symbol):
                if supplier not in unlinked:
                    unlinked[supplier] = _unlinked(supplier, binary, package, history)
                unlinked[supplier].symbols.add(symbol)
            else:
                _note_as_unknown(symbol, of_the_toolkit)
        elif link := links.get(names.canonical(library)):
            is_recorded = not symbol.startswith(_NOT_RECORDED)
            (link.symbols if is_recorded else link.unknown_symbols).add(symbol)
    return [*links.values(), *unlinked.values()]


def _unlinked(library: str, binary: Built, package: Package, history: History) -> Link:
    """Only ELF allows that. Any version will do, so the link has the name without one."""
    name = f"lib{library}.so"
    copies = []
    if package.metadata:
        copies = [each for each in package.binaries if without_hash(each.name).startswith(name)]
    platform = binary.contents.platform
    return Link(name, "ctk", platform, history.libraries[library], copies, is_linked=False)


def _note_as_unknown(symbol: str, links: list[Link]) -> None:
    for link in links:
        if link.history.resembles_its_own(symbol) or not link.history.exports.read:
            link.unknown_symbols.add(symbol)
            return
