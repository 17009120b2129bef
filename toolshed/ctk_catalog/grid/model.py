"""A build grid: rows of CUDA, torch and Python versions, and the packages built for them."""

from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import Version

from ..model.release import Prefix
from .tables import Table


class Row(NamedTuple):
    cuda: Prefix
    torch: Version
    pythons: tuple[str, ...]
    table: Table


class Rule(NamedTuple):
    """A package's list for the rows whose versions begin with these numbers."""

    cuda: Prefix
    torch: tuple[int, ...]  # empty in `archs_by_cuda`
    table: Table

    def applies_to(self, row: Row) -> bool:
        torch = (*row.torch.release, 0)  # 2.9 is 2.9.0
        return _begins(row.cuda.numbers, self.cuda.numbers) and _begins(torch, self.torch)

    @property
    def precedence(self) -> tuple[object, ...]:
        """An override outranks `archs_by_cuda`, and then a longer version a shorter one."""
        return bool(self.torch), len(self.cuda.numbers), len(self.torch)


class Package(NamedTuple):
    name: str
    rows: Sequence[Row]
    rules: Sequence[Rule]  # the most specific first
    table: Table


class Grid(NamedTuple):
    rows: Sequence[Row]  # the shared ones
    packages: Sequence[Package]

    def all_rows(self) -> list[Row]:
        """Return the shared rows, even if no package uses them, and then those of each package."""
        rows = list(self.rows)
        for package in self.packages:
            if package.rows is not self.rows:
                rows += package.rows
        return rows


def _begins(numbers: tuple[int, ...], start: tuple[int, ...]) -> bool:
    return numbers[: len(start)] == start
