"""Resolve a grid into cells: choose the arch list of each, and judge it."""

from functools import cache
from typing import NamedTuple

from ..arch import build, lists
from ..arch.coverage import Coverage
from ..arch.entry import Entry, Style, spell
from ..arch.targets import Code
from ..arch.toolkits import Toolkit, Toolkits
from ..errors import Error
from ..model.platform import Platform
from . import findings, warnings
from .live import LiveLists
from .matrix import ArchList, Cell, Matrix
from .model import Grid, Package, Row, on_platform
from .pytorch import FILE_NAME, PyTorch
from .tables import Table


class _Candidate(NamedTuple):
    source: str
    table: Table  # has `archs`


def resolve(grid: Grid, toolkits: Toolkits, pytorch: PyTorch, offline: bool) -> Matrix:
    """Return the grid's cells. Only one that needs a list from beyond the table makes a request."""
    live = LiveLists(offline)
    resolver = _Resolver(toolkits, pytorch, live)
    for row in grid.all_rows():
        resolver.validate(row)
    cells = []
    for package in grid.packages:
        for row in package.rows:
            for platform in row.platforms_for(package.platforms):
                cells.append(resolver.cell(package, row, platform))
    return Matrix(
        cells,
        findings=findings.missing_wheels(cells, pytorch) + findings.refused_lists(cells, pytorch),
        warnings=[
            *live.warnings,
            *findings.unchecked(cells, pytorch),
            *warnings.unused_platforms(grid),
            *warnings.newer_releases(cells, toolkits),
            *warnings.too_many_jobs(cells),
        ],
    )


class _Resolver:
    """Reads every row and every list, even one that is outranked, so that typing mistakes show."""

    def __init__(self, toolkits: Toolkits, pytorch: PyTorch, live: LiveLists) -> None:
        self._toolkits = toolkits
        self._pytorch = pytorch
        self._live = live
        # Thousands of cells may share a few releases and lists.
        self._newest = cache(toolkits.newest)
        self._judged = cache(self._judge)

    def validate(self, row: Row) -> None:
        self._toolkit(row)
        if "archs" in row.table:
            self._list_in(row.table, row)

    def cell(self, package: Package, row: Row, platform: Platform) -> Cell:
        candidates = self._candidates(package, row)
        if not candidates:
            try:
                archs = self._list_in(self._pytorchs_list(row, platform), row)
            except Error as error:
                versions = f"CUDA {row.cuda} with torch {row.torch}{on_platform(platform)}"
                fix = 'Give the row or the package a list, like `archs = "8.0 9.0"`.'
                raise package.table.error(f"no arch list for {versions}. {error} {fix}") from error
            return Cell(package, row, platform, "pytorch", archs)
        judged = [self._list_in(candidate.table, row) for candidate in candidates]
        return Cell(package, row, platform, candidates[0].source, judged[0])

    def _candidates(self, package: Package, row: Row) -> list[_Candidate]:
        """Return the grid's own lists for this cell, in order of precedence."""
        found = []
        for rule in package.rules:
            if rule.applies_to(row):
                found.append(_Candidate("override" if rule.torch else "archs_by_cuda", rule.table))
        if "archs" in package.table:
            found.append(_Candidate("package", package.table))
        if "archs" in row.table:
            found.append(_Candidate("row", row.table))
        return found

    def _pytorchs_list(self, row: Row, platform: Platform) -> Table:
        """Return PyTorch's list from the table, or from its tag if the table lacks the release."""
        if table := self._pytorch.list_for(row, platform):
            return table
        if self._pytorch.has_all_lists(row):
            causes = findings.what_is_missing(row, platform, self._pytorch)
            cause = f"PyTorch has no such wheel, so {FILE_NAME} has no list for it."
            raise Error(" ".join([cause, *causes]))
        script = self._live.script(row.torch, platform.system)
        archs = script.lists.get(str(row.cuda_series), {}).get(platform.arch)
        if archs is None:
            raise Error(f"{script.url} has no such build.")
        return Table(script.url, {"archs": archs})

    def _toolkit(self, row: Row) -> Toolkit:
        with row.table.blamed():
            return self._newest(str(row.cuda))

    def _list_in(self, table: Table, row: Row) -> ArchList:
        toolkit = self._toolkit(row)
        return table.parsed("archs", lambda text: self._judged(text, toolkit))

    def _judge(self, text: str, toolkit: Toolkit) -> ArchList:
        codes = _as_pytorch_builds(lists.parse(text, toolkit, self._toolkits).codes)
        entries = [Entry(str(code), Style.TORCH, (code,)) for code in codes]
        built = build.predict(entries, toolkit, self._toolkits)
        return ArchList(
            codes=codes,
            for_torch=spell(codes, Style.TORCH),
            gencode=spell(codes, Style.NVCC),
            coverage=Coverage.of(built.codes, toolkit),
            problems=built.problems,
        )


def _as_pytorch_builds(codes: set[Code]) -> set[Code]:
    """Return *codes* with a cubin beside any PTX, and PTX for the highest plain target."""
    targets = {code.target for code in codes}
    built = codes | {Code(target) for target in targets}
    plain = [target for target in targets if not target.suffix]
    if plain:
        built.add(Code(max(plain), is_ptx=True))
    return built
