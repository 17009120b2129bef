"""A resolved grid, and its form as a GitHub Actions matrix."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ..arch.coverage import Coverage
from ..arch.targets import Code
from ..model.platform import Platform
from .model import Package, Row, on_platform


class ArchList(NamedTuple):
    """A list in the two spellings that a job gets, and what its toolkit makes of it."""

    codes: set[Code]
    for_torch: str
    gencode: str
    coverage: Coverage
    problems: Sequence[str]


class Cell(NamedTuple):
    """One package on one row and platform. It makes a job for each of the row's Pythons."""

    package: Package
    row: Row
    platform: Platform
    source: str  # where its list came from
    archs: ArchList

    def __str__(self) -> str:
        return f"{self.package.name}, {self.row}{on_platform(self.platform)}"

    def job(self, python: str) -> dict[str, str]:
        return {
            "package": self.package.name,
            "cuda": str(self.row.cuda),
            "torch": str(self.row.torch),
            "python": python,
            "platform": self.platform.value,
            "arch_list": self.archs.for_torch,
            "gencode": self.archs.gencode,
            "arch_source": self.source,
        }


class Matrix(NamedTuple):
    cells: Sequence[Cell]
    findings: Sequence[str]  # why PyTorch would make a job fail; only --strict fails on these
    warnings: Sequence[str]

    @property
    def problems(self) -> list[str]:
        """Why a toolkit cannot build a cell's list."""
        lines = []
        for cell in self.cells:
            for problem in cell.archs.problems:
                lines.append(f"{cell} (list from {cell.source}): {problem}")
        return lines

    def as_json(self) -> str:
        """Return the matrix on one line, as $GITHUB_OUTPUT takes it."""
        jobs = []
        for cell in self.cells:
            jobs += [cell.job(python) for python in cell.row.pythons]
        return json.dumps({"include": jobs})
