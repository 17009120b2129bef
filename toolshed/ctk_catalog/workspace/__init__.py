"""A workspace: a catalog file, with its evidence and its generated loader beside it."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from pathlib import Path

from ..catalog.read import read, source_of
from ..catalog.settings import settings_for
from ..errors import Error
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record, RecordKey
from ..model.exports import Exports
from ..model.release import UNDATED
from . import evidence_files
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
    evidence_folder: Path | None  # None in a checkout of cuda-pathfinder that keeps no evidence
    joined: Mapping[Path, Record] = field(default_factory=dict)  # these are yet to be written

    @classmethod
    def open(cls, path: Path | None) -> "Workspace":
        """Read the catalog at *path*, or else the nearest one in the current folder or above."""
        path = path or _nearest()
        if path is None:
            fix = "Run `ctk-catalog init`, or pass --catalog."
            raise Error(f"No {CATALOG.as_posix()} here or above. {fix}")
        source = source_of(path)
        catalog = read(source, str(path))
        path = path.parent.resolve() / path.name
        evidence_folder = path.parent if catalog.is_own else settings_for(path).evidence_folder
        return cls(path, source, catalog, evidence_folder)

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

    @classmethod
    def shipped(cls) -> "Workspace":
        """Read the catalog that this copy of the tool was built with."""
        return cls.open(_shipped_catalog())

    @classmethod
    def for_lookup(cls, path: Path | None) -> "Workspace":
        """Read a workspace only to consult it. Where there is none, the shipped one answers."""
        if path or _nearest():
            workspace = cls.open(path)
            if workspace.catalog.is_own:
                return workspace
        return cls.shipped()

    @property
    def root(self) -> Path:
        return self.path.parent.parent

    @property
    def _evidence_root(self) -> Path:
        return self.evidence_folder or self.path.parent

    @property
    def releases_folder(self) -> Path:
        return self._evidence_root / "releases"

    @property
    def undated_folder(self) -> Path:
        return self._evidence_root / "undated"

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
        if self.evidence_folder is None:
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
        """The evidence to judge inputs by."""
        return self.completed(self.evidence)

    def completed(self, evidence: Evidence) -> Evidence:
        """Return *evidence* with the tool's own, unless this workspace began as a copy of that."""
        if self.catalog.is_own:
            return evidence
        records = list(self._shipped_evidence)
        for record in evidence:
            known = self._shipped_evidence.get(record.label, record.platform)
            records.append(known.joined(record) if known else record)
        return Evidence(records)

    @cached_property
    def _shipped_evidence(self) -> Evidence:
        return self.shipped().evidence

    @cached_property
    def symbols(self) -> SymbolFiles:
        return SymbolFiles(self._evidence_root / "symbols")

    @cached_property
    def known_symbols(self) -> Mapping[str, Exports]:
        """The symbols to answer from. The tool's own fill in for records of an earlier format."""
        shipped = SymbolFiles(_shipped_catalog().parent / "symbols")
        if shipped.folder.resolve() == self.symbols.folder:
            return self.symbols

        def has_record(key: RecordKey) -> bool:
            return self.path_of(Record(*key)).exists()

        return Completed(self.symbols, shipped, has_record)

    def require_evidence(self, command: str) -> None:
        """Refuse a command that changes evidence where none is kept."""
        if self.evidence_folder is None:
            raise Error(
                f"{self.path} is cuda-pathfinder's, and this checkout keeps no evidence for "
                f"`{command}` to change.",
                'To keep it from now on, put evidence = "ctk_evidence" under [tool.ctk-catalog] '
                "in its pyproject.toml.",
            )

    def require_own(self, command: str) -> None:
        """Refuse a command that needs a catalog in our own dialect."""
        if not self.catalog.is_own:
            raise Error(
                f"{self.path} is cuda-pathfinder's; "
                f"`{command}` needs a catalog like the one that `ctk-catalog init` starts."
            )


def _shipped_catalog() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped" / CATALOG.name
    return in_wheel if in_wheel.exists() else package.parents[1] / CATALOG


def _nearest() -> Path | None:
    here = Path.cwd()
    for folder in (here, *here.parents):
        for place in _PLACES:
            if (folder / place).is_file():
                return folder / place
    return None
