"""The table that `arch matrix --check` prints."""

from ..arch.gpus import gpu_list
from ..arch.report import paragraphs
from ..text import columns
from .matrix import Matrix


def cells(matrix: Matrix) -> list[str]:
    """Return a table with one line for each cell, followed by the problems."""
    rows = [["Package", "CUDA", "torch", "List from", "Arch list", "Nothing to run on"]]
    for cell in matrix.cells:
        versions = [str(cell.row.cuda), str(cell.row.torch)]
        gaps = gpu_list(cell.archs.coverage.gaps)
        rows.append([cell.package, *versions, cell.source, cell.archs.for_torch, gaps])
    return paragraphs(columns(rows), matrix.problems)
