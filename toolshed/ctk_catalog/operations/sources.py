"""The inputs of a run, as the command line names them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..extract import inputs
from ..model.release import Release
from ..model.scan import Missing, Scan


@dataclass(frozen=True)
class Sources:
    paths: Sequence[str] = ()
    pypi: Sequence[str] = ()
    release: str | None = None
    windows: bool = False

    def read(self) -> tuple[list[Scan], list[Missing]]:
        """Return the scans, and the pinned wheels that could not be downloaded."""
        release = None if self.release is None else Release.parse(self.release)
        scans = inputs.extract(self.paths, release, self.windows)
        if not self.pypi:
            return scans, []
        from ..extract import pypi

        fetched, missing = pypi.extract(self.pypi, self.windows)
        return scans + fetched, missing
