import pytest

from ctk_catalog.generate import generate
from loader import made_up
from loader.machine import Machine, write_files
from support.downloads import REPO


@pytest.fixture(scope="session")
def made_up_loader(tmp_path_factory):
    return write_files(
        generate(made_up.CATALOG, made_up.EVIDENCE), tmp_path_factory.mktemp("loader")
    )


@pytest.fixture
def root(tmp_path):
    folder = tmp_path.resolve() / "my réal files"
    folder.mkdir()
    return folder


@pytest.fixture
def machine(root, made_up_loader):
    """With the loader of the made-up catalog."""
    return Machine(root, made_up_loader)


@pytest.fixture
def real_machine(root):
    """With the loader in generated/."""
    return Machine(root, REPO / "generated")
