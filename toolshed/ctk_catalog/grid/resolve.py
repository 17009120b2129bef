"""Resolve a grid into cells: choose the arch list of each, and judge it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..arch import build, lists
from ..arch.coverage import Coverage
from ..arch.entry import Entry, Style, spell
from ..arch.targets import Code
from ..arch.toolkits import Toolkit, Toolkits
from ..model.release import Prefix, Release
from . import pytorch
from .matrix import ArchList, Cell, Matrix
from .model import Grid, Package, Row
from .tables import Table

GITHUB_JOB_LIMIT = 256


class _Candidate(NamedTuple):
    source: str
    table: Table  # has `archs`


def resolve(grid: Grid, toolkits: Toolkits, builds: pytorch.Builds) -> Matrix:
    resolver = _Resolver(toolkits, builds)
    for row in grid.all_rows():
        resolver.validate(row)
    cells = []
    for package in grid.packages:
        cells += [resolver.cell(package, row) for row in package.rows]
    return Matrix(cells, _warnings(cells, toolkits))


class _Resolver:
    """Reads every row and every list, even one that is outranked, so that typing mistakes show."""

    def __init__(self, toolkits: Toolkits, builds: pytorch.Builds) -> None:
        self._toolkits = toolkits
        self._builds = builds
        # Thousands of cells may share a few releases and lists.
        self._newest = cache(toolkits.newest)
        self._judged = cache(self._judge)

    def validate(self, row: Row) -> None:
        self._toolkit(row)
        if "archs" in row.table:
            self._list_in(row.table, row)

    def cell(self, package: Package, row: Row) -> Cell:
        candidates = self._candidates(package, row)
        if not candidates:
            raise package.table.error(
                f"no arch list for CUDA {row.cuda} with torch {row.torch}, and "
                f"{pytorch.FILE_NAME} has no such build. Give the row or the package `archs`."
            )
        judged = [self._list_in(candidate.table, row) for candidate in candidates]
        return Cell(package.name, row, candidates[0].source, judged[0])

    def _candidates(self, package: Package, row: Row) -> list[_Candidate]:
        """Return every table with a list for this cell, in order of precedence."""
        found = []
        for rule in package.rules:
            if rule.applies_to(row):
                found.append(_Candidate("override" if rule.torch else "archs_by_cuda", rule.table))
        if "archs" in package.table:
            found.append(_Candidate("package", package.table))
        if "archs" in row.table:
            found.append(_Candidate("row", row.table))
        if pytorchs := self._builds.for_row(row):
            found.append(_Candidate("pytorch", pytorchs))
        return found

    def _toolkit(self, row: Row) -> Toolkit:
        with row.table.blamed():
            return self._newest(str(row.cuda))

    def _list_in(self, table: Table, row: Row) -> ArchList:
        toolkit = self._toolkit(row)
        return table.parsed("archs", lambda text: self._judged(text, toolkit))

    def _judge(self, text: str, toolkit: Toolkit) -> ArchList:
        codes = _as_pytorch_builds(lists.parse(text, toolkit, self._toolkits))
        entries = [Entry(str(code), Style.TORCH, (code,)) for code in codes]
        built = build.predict(entries, toolkit, self._toolkits)
        return ArchList(
            for_torch=spell(codes, Style.TORCH),
            gencode=spell(codes, Style.NVCC),
            coverage=Coverage.of(built.codes, toolkit),
            problems=built.problems,
        )


def _as_pytorch_builds(entries: Sequence[Entry]) -> set[Code]:
    """Return the codes with a cubin beside any PTX, and PTX for the highest plain target."""
    codes: set[Code] = set()
    for entry in entries:
        codes.update(entry.codes)
    targets = {code.target for code in codes}
    codes.update(Code(target) for target in targets)
    plain = [target for target in targets if not target.suffix]
    if plain:
        codes.add(Code(max(plain), is_ptx=True))
    return codes


def _warnings(cells: Sequence[Cell], toolkits: Toolkits) -> list[str]:
    warnings = []
    used = {cell.row.cuda for cell in cells}
    newer = [str(release) for release in toolkits.releases if _is_past(release, used)]
    if newer:
        warnings.append(f"The evidence has CUDA releases newer than any row: {', '.join(newer)}.")
    jobs = sum(len(cell.row.pythons) for cell in cells)
    if jobs > GITHUB_JOB_LIMIT:
        warnings.append(
            f"The matrix has {jobs} jobs, and GitHub Actions takes at most {GITHUB_JOB_LIMIT}. "
            "Split the grid."
        )
    return warnings


def _is_past(release: Release, used: set[Prefix]) -> bool:
    """Tell whether *release* is newer than all of *used*, where 13.0 stands for each 13.0.x."""
    return all(release.numbers > cuda.numbers and not cuda.matches(release) for cuda in used)
