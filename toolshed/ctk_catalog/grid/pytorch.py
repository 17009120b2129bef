"""The arch lists of PyTorch's own wheels, from catalog/pytorch_archs.toml."""

from typing import NamedTuple

from ..model.release import Prefix
from ..workspace import Workspace
from .model import Row
from .tables import Table

FILE_NAME = "pytorch_archs.toml"


class _Series(NamedTuple):
    cuda: str  # like "12.8"
    torch: str  # like "2.9"


class Builds:
    """The workspace's table, or the shipped one if the workspace has none."""

    def __init__(self, workspace: Workspace) -> None:
        path = workspace.path.with_name(FILE_NAME)
        if not path.exists():
            path = Workspace.shipped().path.with_name(FILE_NAME)
        top = Table.read(path)
        top.expect("build")
        self._builds: dict[_Series, Table] = {}
        for build in top.tables("build"):
            build.expect("cuda", "torch", "archs", "source")
            for torch in build.text("torch").split():
                self._builds[_Series(build.text("cuda"), torch)] = build

    def for_row(self, row: Row) -> Table | None:
        """Return the table whose `archs` PyTorch builds for the versions of *row*."""
        cuda = Prefix(row.cuda.numbers[:2])
        return self._builds.get(_Series(str(cuda), f"{row.torch.major}.{row.torch.minor}"))
