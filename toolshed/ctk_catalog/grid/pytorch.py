"""The arch lists of PyTorch's own wheels, from catalog/pytorch_archs.toml."""

from ..workspace import Workspace
from .tables import Table

FILE_NAME = "pytorch_archs.toml"

Builds = dict[tuple[str, str], Table]  # by CUDA and torch version, like ("12.8", "2.9")


def read(workspace: Workspace) -> Builds:
    path = workspace.path.with_name(FILE_NAME)
    top = Table.read(path if path.exists() else Workspace.shipped().path.with_name(FILE_NAME))
    top.expect("build")
    builds: Builds = {}
    for build in top.tables("build"):
        build.expect("cuda", "torch", "archs", "source")
        builds |= {(build.text("cuda"), torch): build for torch in build.text("torch").split()}
    return builds
