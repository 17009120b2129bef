"""What is known of PyTorch's releases, from catalog/pytorch_archs.toml."""

from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from ..arch.builders import Builders
from ..arch.targets import Target
from ..model.platform import Platform
from ..workspace import Workspace
from . import values
from .model import DEFAULT_PLATFORM, Row
from .tables import Table

FILE_NAME = "pytorch_archs.toml"


class Wheels(NamedTuple):
    """The wheels of one torch release for one platform: one for each CUDA with each Python."""

    cudas: tuple[str, ...] = ()  # like "12.8"
    pythons: tuple[str, ...] = ()  # like "3.12"


class _Build(NamedTuple):
    cuda: str  # like "12.8"
    torch: str  # like "2.9"
    platform: Platform


class PyTorch:
    """The table that ships with the tool, and over it the entries of the workspace's own copy."""

    def __init__(self, workspace: Workspace) -> None:
        self._accepted: dict[Version, frozenset[Target]] = {}
        self._lists: dict[_Build, Table] = {}
        self.wheels: dict[Version, dict[Platform, Wheels]] = {}
        shipped = Workspace.shipped().path.with_name(FILE_NAME)
        self._read(shipped)
        # A workspace's copy may have only the lists that its owner needed; the shipped one has all.
        self._complete = {build.torch for build in self._lists}
        own = workspace.path.with_name(FILE_NAME)
        if own != shipped and own.exists():
            self._read(own)
        self.builders = Builders(self._accepted)

    def list_for(self, row: Row, platform: Platform) -> Table | None:
        """Return the table whose `archs` PyTorch is built with, for the versions of *row*."""
        return self._lists.get(_Build(str(row.cuda_series), str(row.torch_series), platform))

    def has_all_lists(self, row: Row) -> bool:
        """Tell whether a list that the table lacks for the row's torch does not exist."""
        is_later_patch = Version(row.torch.base_version) > max(self.wheels)
        return str(row.torch_series) in self._complete and not is_later_patch

    def _read(self, path: Path) -> None:
        top = Table.read(path)
        top.expect(optional=("builder", "wheels", "build"))
        for table in top.tables("builder"):
            self._add_builder(table)
        for table in top.tables("wheels"):
            self._add_wheels(table)
        for table in top.tables("build"):
            self._add_build(table)

    def _add_builder(self, table: Table) -> None:
        table.expect("torch", "archs", "source", optional=("inferred",))
        targets = frozenset(table.each("archs", Target.parse))
        for series in table.each("torch", values.torch):
            self._accepted[series] = targets

    def _add_wheels(self, table: Table) -> None:
        table.expect("torch", "python", "cuda", "source", optional=("inferred",))
        pythons = table.each("python", values.python)
        by_platform = table.table("cuda")
        for name in by_platform.values:
            with by_platform.blamed():
                platform = values.platform(name)
            wheels = Wheels(by_platform.each(name, str), pythons)
            for release in table.each("torch", values.torch):
                self.wheels.setdefault(release, {})[platform] = wheels

    def _add_build(self, table: Table) -> None:
        table.expect("cuda", "torch", "archs", "source", optional=("platform", "inferred"))
        platform = DEFAULT_PLATFORM
        if "platform" in table:
            platform = table.parsed("platform", values.platform)
        for cuda in table.text("cuda").split():
            for torch in table.text("torch").split():
                self._lists[_Build(cuda, torch, platform)] = table
