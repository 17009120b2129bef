"""Find the cells that a toolkit could build, but that would fail in CI because of PyTorch."""

import re
from collections.abc import Sequence

from packaging.version import Version

from ..model.platform import Platform
from .matrix import Cell
from .model import Row, on_platform
from .pytorch import FILE_NAME, PyTorch, Wheels

_VARIANT = re.compile(r"cu[0-9]+|cpu|rocm|xpu")  # what follows the plus in 2.9.1+cu128


def refused_lists(cells: Sequence[Cell], pytorch: PyTorch) -> list[str]:
    """Return a line for each entry that the extension builder of a cell's torch would refuse."""
    fix = 'Leave it out, or build from `gencode` and give the package `builds_from = "gencode"`.'
    lines = []
    for cell in cells:
        if cell.package.builds_from_gencode:
            continue
        for refusal in pytorch.builders.refusals(cell.row.torch_series, cell.archs.codes):
            lines.append(f"{cell} (list from {cell.source}): {refusal} {fix}")
    return lines


def missing_wheels(cells: Sequence[Cell], pytorch: PyTorch) -> list[str]:
    """Return a line for each row and platform that needs a wheel that PyTorch did not publish."""
    fix = "Change the row, or give it `builds_torch = true`."
    lines = []
    for cell in cells:
        row = cell.row
        if row.builds_torch:
            continue
        for cause in what_is_missing(row, cell.platform, pytorch):
            lines.append(f"{row.table.place} ({row}{on_platform(cell.platform)}): {cause} {fix}")
    return list(dict.fromkeys(lines))  # packages share their rows


def unchecked(cells: Sequence[Cell], pytorch: PyTorch) -> list[str]:
    """Return a line for each check that could not be made, because a torch version is not known."""
    lines = []
    for cell in cells:
        row = cell.row
        open_questions = []
        if not row.builds_torch and _releases_meant(row, pytorch) is None:
            open_questions.append("which wheels it has")
        is_known = row.torch_series in pytorch.builders.accepted
        if not cell.package.builds_from_gencode and not is_known:
            open_questions.append("which entries its extension builder takes")
        if open_questions:
            what = " or ".join(open_questions)
            lines.append(
                f"torch {row.torch} is not fully checked: {FILE_NAME} does not say {what}."
            )
    return list(dict.fromkeys(lines))


def _releases_meant(row: Row, pytorch: PyTorch) -> list[Version] | None:
    """Return the published releases that the row's torch stands for, or None if that is unknown."""
    series = row.torch_series
    in_series = [release for release in pytorch.wheels if release.release[:2] == series.release]
    if not in_series or row.torch.is_prerelease:
        return None
    if len(row.torch.release) == 2:
        return in_series
    release = Version(row.torch.base_version)
    if release in in_series:
        return [release]
    # No series has had a patch after the next one came out, so an earlier one is complete.
    return None if release > max(pytorch.wheels) else []


def what_is_missing(row: Row, platform: Platform, pytorch: PyTorch) -> list[str]:
    """Return a sentence on each thing that PyTorch's published wheels lack for a row."""
    variant = _VARIANT.match(row.torch.local or "")
    if variant and variant[0] != f"cu{row.cuda_series}".replace(".", ""):
        return [f"A wheel with +{variant[0]} is not one for CUDA {row.cuda_series}."]
    releases = _releases_meant(row, pytorch)
    if releases is None:
        return []
    if not releases:
        return ["PyTorch has no such release."]
    cudas: list[str] = []
    pythons: list[str] = []
    for release in releases:
        wheels = pytorch.wheels[release].get(platform, Wheels())
        cudas += [cuda for cuda in wheels.cudas if cuda not in cudas]
        pythons += [python for python in wheels.pythons if python not in pythons]
    if not cudas:
        return [f"PyTorch has no CUDA wheel for {platform}."]
    causes = []
    if str(row.cuda_series) not in cudas:
        others = ", ".join(sorted(cudas))
        causes.append(f"PyTorch has no wheel for CUDA {row.cuda_series}, only for {others}.")
    lacking = [python for python in row.pythons if _series_of(python) not in pythons]
    if lacking:
        others = ", ".join(pythons)
        causes.append(f"PyTorch has no wheel for Python {', '.join(lacking)}, only for {others}.")
    return causes


def _series_of(python: str) -> str:
    return ".".join(python.split(".")[:2])
