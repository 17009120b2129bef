import pytest

from ctk_catalog.workspace import Workspace
from support.audits import Audited
from support.binaries import put


@pytest.fixture(scope="session")
def shipped():
    """Parsing the evidence is most of a small audit, so the tests share it."""
    return Workspace.shipped()


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    """The evidence is then the shipped one, and files are named by short paths."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def audit(tmp_path):
    """Audits some bytes as a file of their own."""

    def audit(data, *arguments, name="ext.so"):
        put(tmp_path / name, data)
        return Audited(name, *arguments)

    return audit
