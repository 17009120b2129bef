"""What came of trying a toolkit's libraries and artifacts."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ..text import columns


class TrialResult(StrEnum):
    LOADS = "loads"
    FOUND = "found"
    COMPILES = "compiles"
    NEEDS_DRIVER = "needs the driver"
    FAILED = "FAILED"


class LibraryOutcome(NamedTuple):
    library: str
    result: TrialResult
    major: int | None = None
    path: str = ""  # below the toolkit
    reason: str = ""


class ArtifactOutcome(NamedTuple):
    kind: str
    name: str
    result: TrialResult
    major: int | None = None
    path: str = ""
    reason: str = ""

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class Verification:
    """All the outcomes of one toolkit."""

    catalog: Path  # whose loader was tried
    outcomes: list[LibraryOutcome]
    artifacts: list[ArtifactOutcome]
    absent: list[str]  # the catalog's toolkit libraries that this toolkit lacks

    @property
    def failures(self) -> list[LibraryOutcome | ArtifactOutcome]:
        return [each for each in self._everything if each.result is TrialResult.FAILED]

    @property
    def _everything(self) -> list[LibraryOutcome | ArtifactOutcome]:
        return [*self.outcomes, *self.artifacts]

    def lines(self) -> list[str]:
        libraries = _table("Library", [_row(each.library, each) for each in self.outcomes])
        artifacts = _table("Artifact", [_row(each.label, each) for each in self.artifacts])
        lines = [*libraries, "", *artifacts] if libraries and artifacts else libraries + artifacts
        lines[:0] = [f"Through the loader of {self.catalog}:", ""]
        for failure in self.failures:
            lines += ["", *failure.reason.split("\n")]
        lines.append("")
        if self.absent:
            lines.append(f"Not in this toolkit: {', '.join(self.absent)}.")
        return [*lines, self._tally()]

    def as_json(self) -> dict[str, object]:
        return {
            "catalog": str(self.catalog),
            "passed": not self.failures,
            "results": [outcome._asdict() for outcome in self.outcomes],
            "artifacts": [outcome._asdict() for outcome in self.artifacts],
            "absent": self.absent,
        }

    def _tally(self) -> str:
        failed = len(self.failures)
        untried = sum(each.result is TrialResult.NEEDS_DRIVER for each in self.outcomes)
        tally = f"{len(self._everything) - failed - untried} passed, {failed} failed"
        if untried:
            tally += f", {untried} could not be tried without the driver"
        return f"{tally}."


def _row(label: str, outcome: LibraryOutcome | ArtifactOutcome) -> tuple[str, ...]:
    return label, str(outcome.major or "-"), outcome.result, outcome.path


def _table(heading: str, rows: list[tuple[str, ...]]) -> list[str]:
    return columns([(heading, "CUDA", "Result", "File"), *rows]) if rows else []
