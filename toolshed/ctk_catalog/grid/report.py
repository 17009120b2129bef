"""The table that `arch matrix --check` prints."""

from collections.abc import Sequence

from ..arch.gpus import gpu_list
from ..arch.report import paragraphs
from ..text import columns, taken_for
from .matrix import Cell
from .model import DEFAULT_PLATFORM


def cells(cells: Sequence[Cell], failures: Sequence[str]) -> list[str]:
    """Return a table with one line for each cell, followed by *failures*."""
    has_platforms = any(cell.platform is not DEFAULT_PLATFORM for cell in cells)
    lines = [_line(cell, has_platforms) for cell in cells]
    table = columns([lines[0].keys(), *(line.values() for line in lines)])
    return paragraphs(table, [*failures, *_taken_for(cells)])


def _line(cell: Cell, has_platforms: bool) -> dict[str, str]:
    line = {"Package": cell.package.name, "CUDA": str(cell.row.cuda), "torch": str(cell.row.torch)}
    if has_platforms:
        line["Platform"] = cell.platform
    line["List from"] = cell.source
    line["Arch list"] = cell.archs.for_torch
    line["Nothing to run on"] = gpu_list(cell.archs.coverage.gaps)
    return line


def _taken_for(cells: Sequence[Cell]) -> list[str]:
    """Return a sentence for each release that a row did not spell out."""
    lines = []
    for cell in cells:
        lines += taken_for(cell.row.table.text("cuda"), cell.archs.coverage.toolkit.release)
    return list(dict.fromkeys(lines))
