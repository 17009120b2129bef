import pytest

from loader import made_up
from loader.machine import Machine
from support.downloads import REPO


@pytest.fixture(scope="session")
def made_up_loader(tmp_path_factory):
    return made_up.write_loader(tmp_path_factory.mktemp("loader"))


@pytest.fixture
def root(tmp_path):
    folder = tmp_path.resolve() / "my réal files"
    folder.mkdir()
    return folder


@pytest.fixture
def machine(root, made_up_loader):
    """Return a machine that has the loader of the made-up catalog."""
    return Machine(root, made_up_loader)


@pytest.fixture
def real_machine(root):
    """Return a machine that has the loader in generated/."""
    return Machine(root, REPO / "generated")
