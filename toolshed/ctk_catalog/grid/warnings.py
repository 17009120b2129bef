"""What is worth saying about a grid, although every job may build."""

from collections.abc import Sequence

from ..arch.toolkits import Toolkits
from ..model.platform import Platform
from ..model.release import Prefix, Release
from .matrix import Cell
from .model import Grid

GITHUB_JOB_LIMIT = 256


def unused_platforms(grid: Grid) -> list[str]:
    lines = []
    for package in grid.packages:
        used: set[Platform] = set()
        for row in package.rows:
            used.update(row.platforms_for(package.platforms))
        for platform in package.platforms:
            if platform not in used:
                lines.append(f"{package.table.place}: none of its rows has {platform}.")
    return lines


def newer_releases(cells: Sequence[Cell], toolkits: Toolkits) -> list[str]:
    used = {cell.row.cuda for cell in cells}
    newer = []
    for release in toolkits.releases:
        if all(_is_past(release, cuda) for cuda in used):
            newer.append(str(release))
    if not newer:
        return []
    return [f"The evidence has CUDA releases newer than any row: {', '.join(newer)}."]


def too_many_jobs(cells: Sequence[Cell]) -> list[str]:
    jobs = sum(len(cell.row.pythons) for cell in cells)
    if jobs <= GITHUB_JOB_LIMIT:
        return []
    return [
        f"The matrix has {jobs} jobs, and GitHub Actions takes at most {GITHUB_JOB_LIMIT}. "
        "Split the grid, or pass --package."
    ]


def _is_past(release: Release, cuda: Prefix) -> bool:
    """Tell whether *release* is newer than *cuda*, where 13.0 stands for each 13.0.x."""
    if cuda.release:
        return release > cuda.release
    return release.series > cuda
