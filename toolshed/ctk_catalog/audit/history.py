"""What the evidence knows of each catalogued library, on each platform and in each release."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from ..model import names
from ..model.binary import Binary
from ..model.evidence import RecordKey
from ..model.exports import Exports
from ..model.platform import System
from ..workspace import Workspace
from . import majors
from .majors import Majors

_PREFIX = re.compile(r"_*[a-z]+(?=[A-Z])")  # the cuda of cudaMalloc


class LibraryHistory:
    def __init__(self, rows: Mapping[RecordKey, list[Binary]], exports: Exports) -> None:
        self.rows = rows
        self.exports = exports

    def recorded_name(self, name: str) -> str:
        """Return a name as the evidence has it: libcudart.so.12 for libcudart.so.12.4.127."""
        name = names.canonical(name)
        for known in self._majors[names.system_of(name)]:
            if name.startswith(f"{known}."):
                return known
        return name

    def is_recorded(self, name: str) -> bool:
        return name.endswith(".so") or name in self._majors[names.system_of(name)]

    def has_name(self, key: RecordKey, name: str) -> bool:
        """Tell whether a release has the name. One without a version is a link to any."""
        own_names = [names.canonical(row.name) for row in self.rows.get(key, [])]
        return name in own_names or (bool(own_names) and name.endswith(".so"))

    def majors_of(self, name: str) -> Majors:
        return majors.of_name(name, self._majors[names.system_of(name)])

    def resembles_its_own(self, symbol: str) -> bool:
        """Tell whether a symbol begins as some of the library's do."""
        match = _PREFIX.match(symbol)
        return match is not None and match[0] in self._prefixes

    @cached_property
    def _prefixes(self) -> set[str]:
        return {match[0] for match in map(_PREFIX.match, self.exports.symbols()) if match}

    @cached_property
    def _majors(self) -> dict[System, dict[str, set[int]]]:
        """The majors that each name was seen in."""
        found: dict[System, dict[str, set[int]]] = {system: {} for system in System}
        for key, rows in self.rows.items():
            for row in rows:
                found[row.system].setdefault(names.canonical(row.name), set()).add(key.label.major)
        return found


class History:
    """It has only the libraries that some binary links or imports from."""

    def __init__(self, workspace: Workspace, linked: Iterable[str], untagged: set[str]) -> None:
        """*linked* are names of files, catalogued or not. *untagged* are symbols of any library."""
        self.catalog = workspace.catalog
        rows: dict[str, dict[RecordKey, list[Binary]]] = {}
        for name in linked:
            if owner := self.catalog.owner(name):
                rows[owner.name] = {}
        self.suppliers = _suppliers(workspace, untagged)
        for library in self.suppliers.values():
            rows[library] = {}
        self.evidence = workspace.evidence
        self.releases = self.evidence.releases()
        for record in self.evidence:
            for row in record.binaries:
                if (owner := self.catalog.owner(row.name)) and owner.name in rows:
                    rows[owner.name].setdefault(record.key, []).append(row)
        self.libraries: dict[str, LibraryHistory] = {}
        for library, own in rows.items():
            exports = Exports(workspace.builds(library))
            self.libraries[library] = LibraryHistory(own, exports)


def _suppliers(workspace: Workspace, symbols: set[str]) -> dict[str, str]:
    """Return the first toolkit library that ever had each symbol, where there is one."""
    suppliers: dict[str, str] = {}
    if not symbols:  # which spares reading every library's
        return suppliers
    for descriptor in workspace.catalog.descriptors:
        if descriptor.in_toolkit:
            exports = Exports(workspace.builds(descriptor.name))
            for symbol in symbols & exports.symbols():
                suppliers.setdefault(symbol, descriptor.name)
    return suppliers
