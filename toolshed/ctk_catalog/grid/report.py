"""The table that `arch matrix --check` prints."""

from ..arch.report import gpu_list, paragraphs
from ..text import columns
from .matrix import Matrix


def cells(matrix: Matrix) -> list[str]:
    rows = [
        (
            cell.package,
            cell.row.cuda,
            cell.row.torch,
            cell.source,
            cell.arch_list,
            gpu_list(cell.coverage.gaps),
        )
        for cell in matrix.cells
    ]
    table = columns(
        [("Package", "CUDA", "torch", "List from", "Arch list", "Nothing to run on"), *rows]
    )
    return paragraphs(table, matrix.problems)
