"""Read the binaries in one input, and group them by the wheel that they belong to."""

import posixpath
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from ..extract import containers, jobs, layout, limits, wheels
from ..extract.binaries.contents import Contents, Import
from ..extract.binaries.detect import read_contents
from ..extract.containers import refusals
from ..extract.containers.member import Member
from ..extract.faults import Skip, UnknownFormat, Unreadable, naming
from ..model.catalog import Catalog
from ..model.scan import Skipped
from ..text import decode
from .metadata import Metadata
from .package import Built, Package, untagged_cuda_names, without_hash

_PACKAGE_SUFFIXES = (".whl", ".conda")
_WHEEL_FILE = re.compile(r"(?P<folder>[^/]+\.dist-info)/(?P<name>METADATA|WHEEL)")
_NESTED_ARCHIVE = "an archive inside an input, to be passed by itself"


def contents_of(member: Member, catalog: Catalog, is_alone: bool = False) -> Contents | None:
    """Return what a file holds, or None if it is no binary. Raise Skip for one that is not read."""

    def is_catalogued(name: str) -> bool:
        return catalog.owner(without_hash(name)) is not None

    if member.open is None:
        raise Skip("only listed")
    subject = (
        "cannot be audited" if is_alone else f"has a binary, {member.path}, that cannot be audited"
    )
    with member.open() as file:
        try:
            contents = read_contents(file, member.name, symbols=is_catalogued(member.name))
        except UnknownFormat as error:
            fix = "It is damaged, or else made by a CUDA that needs a newer ctk-catalog."
            raise Unreadable(f"{subject}: {error}.", fix) from error
        except Unreadable as error:
            raise Unreadable(f"{subject}: {error}.", "Build or download it again.") from error
    if contents and not any(map(is_catalogued, contents.needed)):
        # All the imports of a whole environment would fill the memory.
        kept = [Import(symbol, None) for symbol in untagged_cuda_names(contents)]
        return contents._replace(imports=tuple(kept))
    return contents


class Input:
    """An archive or a folder. *prefix* goes before its members' names in the report."""

    def __init__(self, path: Path, prefix: str, catalog: Catalog) -> None:
        self.path = path
        self.binaries: list[Built] = []
        self.skipped: list[Skipped] = []
        self._prefix = prefix
        self._catalog = catalog

    def packages(self) -> list[Package]:
        raise NotImplementedError

    def _add(self, member: Member) -> None:
        file = self._prefix + member.path
        try:
            contents = contents_of(member, self._catalog)
        except Skip as skip:
            self.skipped.append(Skipped(file, str(skip)))
            return
        if contents:
            self.binaries.append(Built(file, member.path, contents))
        elif layout.is_nested_archive(member.path):
            self.skipped.append(Skipped(file, _NESTED_ARCHIVE))


class Archive(Input):
    def __init__(self, path: Path, prefix: str, catalog: Catalog) -> None:
        super().__init__(path, prefix, catalog)
        # A wheel's members are compressed one by one, so that several workers can share them.
        self.workers = jobs.WORKERS if path.suffix == ".whl" else 1
        self._taken = 0
        self._lock = threading.Lock()
        self._dist_infos: set[str] = set()
        self._texts: dict[str, str] = {}

    def read(self, advance: jobs.Advance) -> None:
        """Read each member that no other worker has taken."""
        with naming(self.path), refusals.naming_a_volume(self.path.name):
            for index, member in enumerate(containers.every_member(self.path, advance)):
                if not self._take(index):
                    continue
                match = _WHEEL_FILE.fullmatch(member.path)
                if match and member.open:
                    self._dist_infos.add(match["folder"])
                    with member.open() as file:
                        self._texts[match["name"]] = decode(file.read(limits.MAX_METADATA_BYTES))
                else:
                    self._add(member)

    def packages(self) -> list[Package]:
        binaries = sorted(self.binaries, key=lambda binary: binary.path)
        texts = [self._texts.get(name, "") for name in ("METADATA", "WHEEL")]
        metadata = Metadata(str(self.path), *texts)
        if len(self._dist_infos) == 1 and metadata.is_sound:
            return [Package(binaries, metadata)]
        if self._dist_infos or self.path.suffix == ".whl":
            reason = "its requirements, since it has no single, sound METADATA"
            self.skipped.append(Skipped(self.path.as_posix(), reason))
        return [Package(binaries)]

    def _take(self, index: int) -> bool:
        with self._lock:
            is_free = index == self._taken
            self._taken += is_free
            return is_free


class Folder(Input):
    def __init__(self, path: Path, prefix: str, catalog: Catalog) -> None:
        super().__init__(path, prefix, catalog)
        self._dist_infos: list[str] = []

    def read(self) -> list[Archive]:
        """Read the folder's binaries, and return the wheels that lie in it."""
        archives = []
        for member in containers.every_member(self.path):
            if member.path.lower().endswith(_PACKAGE_SUFFIXES):
                prefix = f"{self._prefix}{member.path}/"
                archives.append(Archive(self.path / member.path, prefix, self._catalog))
            elif member.path.endswith(".dist-info/METADATA"):
                self._dist_infos.append(member.folder)
            else:
                self._add(member)
        return archives

    def packages(self) -> list[Package]:
        """Group the binaries by the installed or unpacked wheel whose RECORD has them."""
        packages = []
        owners: dict[str, Package] = {}
        for folder in self._dist_infos:
            texts = [self._text(folder, name) for name in ("METADATA", "WHEEL")]
            packages.append(Package([], Metadata(str(self.path / folder), *texts)))
            owners.update(dict.fromkeys(self._recorded_paths(folder), packages[-1]))
        # An unpacked wheel also owns what was put in it after its RECORD was written.
        is_one_wheel = len(self._dist_infos) == 1 and "/" not in self._dist_infos[0]
        if not is_one_wheel:
            packages.append(Package())
        for binary in self.binaries:
            owners.get(binary.path, packages[-1]).binaries.append(binary)
        return packages

    def _recorded_paths(self, dist_info: str) -> Iterator[str]:
        for path in wheels.recorded_paths(self._text(dist_info, "RECORD")):
            yield posixpath.normpath(f"{dist_info}/../{path}")

    def _text(self, dist_info: str, name: str) -> str:
        path = self.path / dist_info / name
        if not path.is_file():
            return ""
        with naming(self.path):
            limits.check_record(name, path.stat().st_size)
            return decode(path.read_bytes())
