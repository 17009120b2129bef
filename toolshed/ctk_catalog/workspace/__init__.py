"""A workspace: a catalog file, with its evidence and its generated loader beside it."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from pathlib import Path

from ..catalog.read import MAX_BYTES, read
from ..catalog.side_read import read_side_tables
from ..errors import Error
from ..model.catalog import Catalog
from ..model.dialect import Dialect
from ..model.evidence import Evidence, Record, RecordKey
from ..model.exports import Exports
from ..model.release import UNDATED
from . import evidence_files
from .disk import Change
from .symbol_files import Completed, SymbolFiles

CATALOG = Path("catalog/descriptor_catalog.py")
_PATHFINDERS = Path("cuda/pathfinder/_dynamic_libs/descriptor_catalog.py")
_PLACES = (CATALOG, "cuda_pathfinder" / _PATHFINDERS, _PATHFINDERS)


@dataclass(frozen=True)
class Workspace:
    """One reading of a catalog file. The evidence is read when it is first asked for."""

    path: Path
    source: bytes
    catalog: Catalog
    side_sources: Mapping[str, bytes] = field(default_factory=dict)  # by path below the root
    joined: Mapping[Path, Record] = field(default_factory=dict)  # these are yet to be written

    @classmethod
    def open(cls, path: Path | None) -> "Workspace":
        """Read the catalog at *path*, or else the nearest one in the current folder or above."""
        path = path or _nearest()
        if path is None:
            fix = "Run `ctk-catalog init`, or pass --catalog."
            raise Error(f"No {CATALOG.as_posix()} here or above. {fix}")
        source = _source(path)
        catalog = read(source, str(path))
        folder = path.parent.resolve()
        side_sources = _side_sources(folder.parent, catalog.dialect)
        return cls(folder / path.name, source, catalog, side_sources)._with_side_tables()

    def after(self, changes: Iterable[Change]) -> "Workspace":
        """Return the workspace with its catalog and side tables as *changes* will leave them."""
        written = {change.path: change.new for change in changes if change.new}
        source = written.get(self.path, self.source)
        side_sources = {}
        for name, old in self.side_sources.items():
            side_sources[name] = written.get(self.root / name, old)
        catalog = read(source, str(self.path))
        return Workspace(self.path, source, catalog, side_sources)._with_side_tables()

    def with_conflicts_joined(self) -> "Workspace":
        """Return the workspace with both sides of each record that a git merge left in conflict."""
        from . import unmerged  # which imports subprocess

        joined = {}
        for folder in (self.releases_folder, self.undated_folder):
            for name, sides in unmerged.sides(folder).items():
                records = [evidence_files.parse(data, name) for data in sides]
                joined[folder / name] = reduce(Record.joined, records)
        workspace = replace(self, joined=joined)
        workspace.symbols.mend()
        return workspace

    def _with_side_tables(self) -> "Workspace":
        tables = read_side_tables(self.side_sources, self.catalog.dialect, self.root)
        return replace(self, catalog=replace(self.catalog, side_tables=tables))

    @classmethod
    def shipped(cls) -> "Workspace":
        """Read the catalog that this copy of the tool was built with."""
        return cls.open(_shipped_catalog())

    @classmethod
    def for_lookup(cls, path: Path | None) -> "Workspace":
        """Read a workspace only to consult it. Where there is none, the shipped one answers."""
        if path or _nearest():
            workspace = cls.open(path)
            if workspace.catalog.dialect.has_workspace:
                return workspace
        return cls.shipped()

    @property
    def root(self) -> Path:
        return self.path.parent.parent

    @property
    def releases_folder(self) -> Path:
        return self.path.parent / "releases"

    @property
    def undated_folder(self) -> Path:
        return self.path.parent / "undated"

    @property
    def generated_folder(self) -> Path:
        return self.root / "generated"

    def path_of(self, record: Record) -> Path:
        folder = self.undated_folder if record.label == UNDATED else self.releases_folder
        return folder / evidence_files.file_name(record)

    @cached_property
    def records(self) -> Evidence:
        """The evidence, and the notes on inputs of no known release."""
        return self._read_records()

    def excerpt(self, libraries: Container[str]) -> Evidence:
        """Return the evidence with only those libraries' rows, which is quicker to read."""

        @cache
        def is_wanted(name: str) -> bool:
            owner = self.catalog.owner(name)
            return owner is not None and owner.name in libraries

        return self._read_records(is_wanted).dated()

    def _read_records(self, only: Callable[[str], bool] | None = None) -> Evidence:
        if not self.catalog.dialect.has_workspace:
            return Evidence()
        records = []
        for folder in (self.releases_folder, self.undated_folder):
            for file in sorted(folder.glob("[!.]*.json")):
                record = self.joined.get(file)
                records.append(record or evidence_files.parse(file.read_bytes(), file.name, only))
        return Evidence(records)

    @cached_property
    def evidence(self) -> Evidence:
        return self.records.dated()

    @cached_property
    def reference(self) -> Evidence:
        """The evidence to judge inputs by. A catalog that keeps none borrows the tool's."""
        return self.evidence if self.catalog.dialect.has_workspace else self.shipped().evidence

    @cached_property
    def symbols(self) -> SymbolFiles:
        return SymbolFiles(self.path.parent / "symbols")

    @cached_property
    def known_symbols(self) -> Mapping[str, Exports]:
        """The symbols to answer from. The tool's own fill in for records of an earlier format."""
        shipped = SymbolFiles(_shipped_catalog().parent / "symbols")
        if shipped.folder.resolve() == self.symbols.folder:
            return self.symbols

        def has_record(key: RecordKey) -> bool:
            return self.path_of(Record(*key)).exists()

        return Completed(self.symbols, shipped, has_record)

    def require_own(self, command: str) -> None:
        """Refuse a command that needs evidence or generated/ on a catalog that has neither."""
        dialect = self.catalog.dialect
        if not dialect.has_workspace:
            raise Error(
                f"{self.path} is {dialect.owner}'s, which keeps no evidence; "
                f"`{command}` needs a catalog like the one that `ctk-catalog init` starts."
            )


def _shipped_catalog() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped" / CATALOG.name
    return in_wheel if in_wheel.exists() else package.parents[1] / CATALOG


def _source(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(MAX_BYTES + 1)


def _side_sources(root: Path, dialect: Dialect) -> dict[str, bytes]:
    """Read the first file that exists for each kind of artifact."""
    sources = {}
    kinds_found = set()
    for file in dialect.side_files:
        if file.kind not in kinds_found and (root / file.path).is_file():
            sources[file.path] = _source(root / file.path)
            kinds_found.add(file.kind)
    return sources


def _nearest() -> Path | None:
    here = Path.cwd()
    for folder in (here, *here.parents):
        for place in _PLACES:
            if (folder / place).is_file():
                return folder / place
    return None
