"""Find a catalog and read it, with the evidence that lies beside it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import evidence
from .catalog.model import Catalog
from .catalog.read import MAX_BYTES, read
from .errors import Error
from .evidence import Evidence

CATALOG = Path("catalog/descriptor_catalog.py")
_PEER = Path("cuda/pathfinder/_dynamic_libs/descriptor_catalog.py")
_PLACES = (CATALOG, "cuda_pathfinder" / _PEER, _PEER)


@dataclass(frozen=True)
class Workspace:
    """One reading of a catalog file."""

    path: Path
    source: bytes
    catalog: Catalog

    @classmethod
    def open(cls, path: Path | None) -> "Workspace":
        """The catalog at *path*, else the nearest one in the current folder or above it."""
        path = path or _nearest()
        if path is None:
            raise Error(
                f"No {CATALOG.as_posix()} here or above. Run `ctk-catalog init`, or pass --catalog."
            )
        with path.open("rb") as stream:
            source = stream.read(MAX_BYTES + 1)
        return cls(path.parent.resolve() / path.name, source, read(source, str(path)))

    @classmethod
    def shipped(cls) -> "Workspace":
        """The catalog that this copy of the tool was built with."""
        package = Path(__file__).parent
        built_in = package / "shipped" / CATALOG.name
        return cls.open(built_in if built_in.exists() else package.parents[1] / CATALOG)

    @classmethod
    def for_lookup(cls, path: Path | None) -> "Workspace":
        """For commands that only consult evidence: where there is none at hand, the shipped one answers."""
        workspace = cls.open(path) if path or _nearest() else None
        return cls.shipped() if workspace is None or workspace.catalog.is_peer else workspace

    @property
    def root(self) -> Path:
        return self.path.parent.parent

    @property
    def releases_folder(self) -> Path:
        return self.path.parent / "releases"

    @property
    def generated_folder(self) -> Path:
        return self.root / "generated"

    @cached_property
    def evidence(self) -> Evidence:
        files = () if self.catalog.is_peer else sorted(self.releases_folder.glob("[!.]*.json"))
        records = (evidence.parse(file.read_bytes(), file.name) for file in files)
        return {(record.release, record.platform): record for record in records}

    def require_own(self, command: str) -> None:
        if self.catalog.is_peer:
            raise Error(
                f"{self.path} is cuda-pathfinder's; `{command}` works only where `ctk-catalog init` was run."
            )


def _nearest() -> Path | None:
    here = Path.cwd()
    candidates = (folder / place for folder in (here, *here.parents) for place in _PLACES)
    return next(filter(Path.is_file, candidates), None)
