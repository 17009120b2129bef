"""The inputs of a run, as the command line names them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..extract import inputs, wildcards
from ..model.catalog import Catalog
from ..model.claim import Claim, Kind
from ..model.release import Release, is_latest, matching
from ..model.scan import Missing, Scan
from ..workspace import Workspace


@dataclass(frozen=True)
class Sources:
    paths: Sequence[str] = ()
    pypi: Sequence[str] = ()
    release: str | None = None
    windows: bool = False
    trust_release: bool = False
    reread: bool = False  # download even the wheels that the evidence has

    def expanded_paths(self) -> list[Path]:
        paths = []
        for argument in self.paths:
            if argument != inputs.STANDARD_INPUT:
                paths += wildcards.expand(argument)
        return paths

    def read(
        self, workspace: Workspace, catalog: Catalog | None = None
    ) -> tuple[list[Scan], list[Missing]]:
        """Return the scans, and the wheels and archives that could not be had.

        The artifacts to look for are those of *catalog*, or else of the workspace's own.
        """
        catalog = catalog or workspace.catalog
        scans = inputs.extract(self.paths, self._stated(workspace), self.windows, catalog)
        absent = [each for scan in scans for each in scan.missing]
        if not self.pypi:
            return scans, absent
        from ..extract import pypi

        known = None if self.reread else workspace.evidence
        fetched, missing = pypi.extract(self.pypi, self.windows, catalog, known)
        return scans + fetched, absent + missing

    def flags_for_add(self, catalog: Path | None) -> list[str]:
        """Return the flags of this run that a later `ctk-catalog add` of its inputs needs too."""
        flags = []
        if catalog:
            flags.append(f"--catalog={catalog}")
        if self.release:
            flags += ["--release", self.release]
        if self.trust_release:
            flags.append("--trust-release")
        return flags

    def _stated(self, workspace: Workspace) -> Claim | None:
        if self.release is None:
            return None
        if is_latest(self.release):
            release = matching(self.release, workspace.reference.releases())[-1]
        else:
            release = Release.parse(self.release)
        by = "--release"
        if self.release != str(release):
            by = f"--release {self.release} (taken for {release})"
        return Claim(release.as_prefix, Kind.FLAG, by)
