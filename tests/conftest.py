import gc
import os
import shutil
import sys

import pytest

from support.workspaces import catalog_source, run

# The tool refuses this before it opens a socket or the user's cache. So no test, and no process
# that one starts, can fetch from PyTorch unless it names a server of its own.
os.environ["CTK_CATALOG_PYTORCH_URL"] = "not set by this test"
# Hundreds of tests start Python, and each would compile the tool anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# As in the programs themselves, since a search for cycles after every 700 objects is slow.
gc.set_threshold(200_000)


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests live to the end


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    """The file of a small catalog, in a workspace that is the current folder."""
    path = tmp_path / "workspace/catalog/descriptor_catalog.py"
    path.parent.mkdir(parents=True)
    path.write_text(catalog_source(), newline="\n")
    monkeypatch.chdir(path.parents[1])
    return path


@pytest.fixture(scope="session")
def shipped_copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("shipped")
    run("init", root)
    return root


@pytest.fixture
def real_workspace(shipped_copy, tmp_path, monkeypatch):
    """A copy of the committed catalog and evidence, as the current folder."""
    root = shutil.copytree(shipped_copy, tmp_path / "workspace")
    monkeypatch.chdir(root)
    return root
