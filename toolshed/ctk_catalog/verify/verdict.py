"""What came of trying a toolkit's libraries."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ..text import columns


class Result(StrEnum):
    LOADS = "loads"
    COMPILES = "compiles"
    NEEDS_DRIVER = "needs the driver"
    FAILED = "FAILED"


class Outcome(NamedTuple):
    library: str
    result: Result
    major: int | None = None
    path: str = ""  # below the toolkit
    reason: str = ""


@dataclass(frozen=True)
class Verdict:
    outcomes: list[Outcome]
    absent: list[str]  # the catalog's toolkit libraries that this toolkit lacks

    @property
    def failures(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.result is Result.FAILED]

    def lines(self) -> list[str]:
        rows = [("Library", "CUDA", "Result", "File")]
        for each in self.outcomes:
            rows.append((each.library, str(each.major or "-"), each.result, each.path))
        lines = columns(rows)
        for failure in self.failures:
            lines += ["", *failure.reason.split("\n")]
        lines.append("")
        if self.absent:
            lines.append(f"Not in this toolkit: {', '.join(self.absent)}.")
        return [*lines, self._tally()]

    def as_json(self) -> dict[str, object]:
        results = [outcome._asdict() for outcome in self.outcomes]
        return {"passed": not self.failures, "results": results, "absent": self.absent}

    def _tally(self) -> str:
        failed = len(self.failures)
        untried = sum(each.result is Result.NEEDS_DRIVER for each in self.outcomes)
        tally = f"{len(self.outcomes) - failed - untried} passed, {failed} failed"
        if untried:
            tally += f", {untried} could not be tried without the driver"
        return f"{tally}."
