"""A build grid: rows of CUDA, torch and Python versions, and the packages built for them."""

from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import Version

from ..model.platform import Platform
from ..model.release import Prefix
from .tables import Table

DEFAULT_PLATFORM = Platform.LINUX_X86_64
PLATFORMS = (DEFAULT_PLATFORM, Platform.LINUX_AARCH64, Platform.WINDOWS_X86_64)


def on_platform(platform: Platform) -> str:
    """Return the ending that names *platform* after a row. The default one goes unsaid."""
    return "" if platform is DEFAULT_PLATFORM else f", {platform}"


class Row(NamedTuple):
    cuda: Prefix
    torch: Version
    pythons: tuple[str, ...]
    platforms: tuple[Platform, ...]  # empty where the row names none
    builds_torch: bool
    table: Table

    def __str__(self) -> str:
        return f"CUDA {self.cuda}, torch {self.torch}"

    @property
    def cuda_series(self) -> Prefix:
        return Prefix(self.cuda.numbers[:2])

    @property
    def torch_series(self) -> Version:
        return Version(f"{self.torch.major}.{self.torch.minor}")

    def platforms_for(self, wanted: Sequence[Platform]) -> Sequence[Platform]:
        """Return where to build this row for a package that names the platforms *wanted*."""
        if self.platforms and wanted:
            return [platform for platform in self.platforms if platform in wanted]
        return self.platforms or wanted or [DEFAULT_PLATFORM]


class Rule(NamedTuple):
    """A package's list for the rows whose versions begin with these numbers."""

    cuda: Prefix
    torch: tuple[int, ...]  # empty in `archs_by_cuda`
    table: Table

    def applies_to(self, row: Row) -> bool:
        if self.cuda.release and self.cuda != row.cuda:  # 13.6.0 is not 13.6.0rc1
            return False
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
    platforms: tuple[Platform, ...]  # empty where the package names none
    builds_from_gencode: bool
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
