"""A workspace: a catalog file, with its evidence and its generated loader beside it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..catalog.read import read, source_of
from ..errors import Error
from ..model.binary import Binary
from ..model.catalog import Catalog
from ..model.evidence import Evidence

if TYPE_CHECKING:
    from ..model.builds import Build, Builds
    from .store import Store

CATALOG = Path("catalog/descriptor_catalog.py")
_PATHFINDERS = Path("cuda/pathfinder/_dynamic_libs/descriptor_catalog.py")
_PLACES = (CATALOG, "cuda_pathfinder" / _PATHFINDERS, _PATHFINDERS)


@dataclass(frozen=True)
class Workspace:
    """A catalog file as it was when it was opened. The evidence is read on demand."""

    path: Path
    source: bytes
    catalog: Catalog
    evidence_folder: Path | None  # None in a checkout of cuda-pathfinder that keeps no evidence

    @classmethod
    def open(cls, path: Path | None) -> "Workspace":
        """Read the catalog at *path*, or else the nearest one in the current folder or above."""
        path = path or _nearest()
        if path is None:
            fix = "Run `ctk-catalog init`, or pass --catalog."
            raise Error(f"No {CATALOG.as_posix()} here or above. {fix}")
        source = source_of(path)
        catalog = read(source, str(path))
        path = _absolute(path)
        if catalog.is_own:
            return cls(path, source, catalog, path.parent)
        from ..catalog.settings import settings_for

        return cls(path, source, catalog, settings_for(path).evidence_folder)

    @classmethod
    def shipped(cls) -> "Workspace":
        """Read the catalog that this copy of the tool was built with."""
        return cls.open(_shipped_catalog())

    @classmethod
    def nearest_or_shipped(cls, path: Path | None) -> "Workspace":
        """Read the workspace at *path* or nearby, whoever's it is, or else the shipped one."""
        return cls.open(path) if path or _nearest() else cls.shipped()

    @classmethod
    def for_lookup(cls, path: Path | None) -> "Workspace":
        """Read a workspace only to consult it. Where there is none, the shipped one answers."""
        workspace = cls.nearest_or_shipped(path)
        return workspace if workspace.catalog.is_own else cls.shipped()

    def is_current(self) -> bool:
        """Tell whether opening it again would give all that it has read so far."""
        if source_of(self.path) != self.source:
            return False
        return self.store is None or self.store.is_current()

    @property
    def root(self) -> Path:
        return self.path.parent.parent

    @property
    def generated_folder(self) -> Path:
        return self.root / "generated"

    @cached_property
    def store(self) -> "Store | None":
        from .store import Store  # an audit of GPU code alone reads no evidence

        if self.evidence_folder is None:
            return None
        return Store(self.evidence_folder, self.catalog, self._shipped_symbols)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence() if self.store is None else self.store.evidence

    @cached_property
    def reference(self) -> Evidence:
        """The evidence to judge inputs by."""
        return self.completed(self.evidence)

    def completed(self, evidence: Evidence) -> Evidence:
        """Return *evidence* with the tool's own, unless this workspace began as a copy of that."""
        if self.catalog.is_own:
            return evidence
        # The releases that our own catalog keeps out are not for another's either.
        shipped = self._shipped._evidence_within_limit
        return shipped.joined(evidence) if evidence.readings else shipped

    @cached_property
    def _evidence_within_limit(self) -> Evidence:
        too_old = []
        for reading in self.evidence.readings:
            if reading.label and not self.catalog.reaches(reading.label.numbers):
                too_old.append(reading)
        return self.evidence.without(too_old)

    def builds(self, library: str) -> list["Build"]:
        """Return each file of a library or stem that was read, oldest first.

        Where one was recorded without symbols, the tool's own evidence of it gives them.
        """
        builds = self._builds.of(library)
        if all(build.digest for build in builds) or self._is_shipped:
            return builds
        known = self._shipped._builds.of(library)
        return [build.completed_by(known) for build in builds]

    def sources_of_symbols(self) -> list[Evidence]:
        """Return the evidence that `builds` may take symbols from."""
        rows = (row for reading in self.evidence.readings for row in reading.libraries)
        if self._is_shipped or all(row.symbols for row in rows):
            return [self.evidence]
        return [self.evidence, self._shipped.evidence]

    @cached_property
    def _builds(self) -> "Builds":
        from ..model.builds import Builds  # an update has no use for them

        return Builds(self.catalog, self.evidence)

    @cached_property
    def _shipped(self) -> "Workspace":
        return self.shipped()

    @cached_property
    def _is_shipped(self) -> bool:
        return self.path == _absolute(_shipped_catalog())

    def _shipped_symbols(self, row: Binary) -> frozenset[str] | None:
        if row.package is None or self._is_shipped:
            return None
        for build in self._shipped.builds(self._shipped._builds.library_of(row.name)):
            if (build.package, build.name, build.platform) == (row.package, row.name, row.platform):
                return build.symbols
        return None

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


def _absolute(path: Path) -> Path:
    """Resolve all but the catalog's own folder. If that is a link, the workspace is around it."""
    folder = path.absolute().parent
    if folder.name == "..":
        return folder.resolve() / path.name
    return folder.parent.resolve() / folder.name / path.name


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
