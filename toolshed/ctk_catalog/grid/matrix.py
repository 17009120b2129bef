"""Resolve a grid into cells, each with its arch list judged, and write them as a GitHub Actions matrix."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ..arch import lists
from ..arch.coverage import Coverage, judge
from ..arch.entry import Entry, Style, spell
from ..arch.targets import Code
from ..arch.toolkits import Toolkit, Toolkits
from ..model.release import Prefix
from . import pytorch
from .read import Grid, Package, Row
from .tables import Table

GITHUB_JOB_LIMIT = 256


class Cell(NamedTuple):
    """One package on one row; a job for each of the row's Python versions."""

    package: str
    row: Row
    source: str
    arch_list: str
    gencode: str
    coverage: Coverage


class Matrix(NamedTuple):
    cells: Sequence[Cell]
    warnings: Sequence[str]

    @property
    def problems(self) -> list[str]:
        return [
            f"{cell.package}, CUDA {cell.row.cuda}, torch {cell.row.torch} (list from {cell.source}): {problem}"
            for cell in self.cells
            for problem in cell.coverage.problems
        ]

    def as_json(self) -> str:
        """One line, as $GITHUB_OUTPUT takes it."""
        jobs = [
            {
                "package": cell.package,
                "cuda": cell.row.cuda,
                "torch": cell.row.torch,
                "python": python,
            }
            | {"arch_list": cell.arch_list, "gencode": cell.gencode, "arch_source": cell.source}
            for cell in self.cells
            for python in cell.row.pythons
        ]
        return json.dumps({"include": jobs})


def resolve(grid: Grid, toolkits: Toolkits, builds: pytorch.Builds) -> Matrix:
    newest = cache(toolkits.newest)

    @cache
    def settle(text: str, toolkit: Toolkit) -> tuple[str, str, Coverage]:
        codes = _with_ptx(lists.parse(text, toolkit, toolkits))
        arch_list = spell(codes, Style.TORCH)
        coverage = judge(
            [Entry(arch_list, Style.TORCH, (code,)) for code in codes], toolkit, toolkits
        )
        return arch_list, spell(codes, Style.NVCC), coverage

    def settled(table: Table, row: Row) -> tuple[str, str, Coverage]:
        text = table.text("archs")
        with table.blamed():
            return settle(text, newest(row.cuda))

    # Every row and every list is read, even if outranked, so that its typing mistakes show.
    for row in (*grid.rows, *(row for package in grid.packages for row in package.rows)):
        with row.table.blamed():
            newest(row.cuda)
        if "archs" in row.table.values:
            settled(row.table, row)
    cells = []
    for package in grid.packages:
        for row in package.rows:
            found = [
                (source, settled(table, row)) for source, table in _lists_for(package, row, builds)
            ]
            if not found:
                raise package.table.error(
                    f"no arch list for CUDA {row.cuda} with torch {row.torch}, and {pytorch.FILE_NAME} has no such "
                    "build. Give the row or the package `archs`."
                )
            cells.append(Cell(package.name, row, found[0][0], *found[0][1]))
    return Matrix(cells, list(_warnings(cells, toolkits)))


def _warnings(cells: Sequence[Cell], toolkits: Toolkits) -> Iterator[str]:
    rows = {cell.row.release for cell in cells}
    # A row for 13.0 stands for each 13.0.x.
    if newer := [
        str(each)
        for each in toolkits.releases
        if all(each.numbers[: len(row.numbers)] > row.numbers for row in rows)
    ]:
        yield f"The evidence has CUDA releases newer than any row: {', '.join(newer)}."
    if (jobs := sum(len(cell.row.pythons) for cell in cells)) > GITHUB_JOB_LIMIT:
        yield f"The matrix has {jobs} jobs, and GitHub Actions takes at most {GITHUB_JOB_LIMIT}. Split the grid."


def _lists_for(package: Package, row: Row, builds: pytorch.Builds) -> Iterator[tuple[str, Table]]:
    """Every table with a list for this cell, in order of precedence."""
    for rule in package.rules:
        if rule.applies_to(row):
            yield "override" if rule.torch else "archs_by_cuda", rule.table
    for source, table in ("package", package.table), ("row", row.table):
        if "archs" in table.values:
            yield source, table
    if build := builds.get(
        (str(Prefix(row.release.numbers[:2])), str(Prefix(row.torch_version.release[:2])))
    ):
        yield "pytorch", build


def _with_ptx(entries: Sequence[Entry]) -> set[Code]:
    """Add PTX to the highest target without a suffix, and the cubin that PyTorch builds beside any PTX."""
    codes = {code for entry in entries for code in entry.codes}
    codes |= {Code(code.target) for code in codes}
    highest = max((code.target for code in codes if not code.target.suffix), default=None)
    return codes | {Code(highest, is_ptx=True)} if highest else codes
