"""Work on a spare core gives what it gives without one, and leaves no process behind."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ctk_catalog import forked
from ctk_catalog.errors import Error
from ctk_catalog.operations.sources import Sources
from ctk_catalog.operations.update import update
from ctk_catalog.workspace import Workspace
from support.binaries import exporting, tree
from support.workspaces import entry, run, snapshot

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(autouse=True)
def spare_core(monkeypatch):
    monkeypatch.setattr(forked, "HAS_SPARE_CORE", True)


def test_value_of_any_size_comes_from_a_child_that_is_then_gone():
    with forked.computing(lambda: (os.getpid(), bytes(2**22))) as value:
        pid, data = value()
    assert pid != os.getpid() and data == bytes(2**22)
    assert not psutil.pid_exists(pid)


def test_child_that_is_not_waited_for_ends_with_the_block():
    before = psutil.Process().children()
    with forked.computing(signal.pause):
        (child,) = set(psutil.Process().children()) - set(before)
    assert not child.is_running()


def test_error_is_raised_here_and_printed_nowhere(capfd):
    def refuse():
        raise Error(os.getpid())

    with forked.computing(refuse) as value, pytest.raises(Error) as raised:
        value()
    assert raised.value.args == (os.getpid(),)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_value_is_worked_out_here_if_the_child_is_killed(blow):
    parent = os.getpid()
    with forked.computing(lambda: os.getpid() == parent or os.kill(os.getpid(), blow)) as value:
        assert value() is True


def test_value_is_worked_out_here_if_no_process_may_be_started(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    with forked.computing(os.getpid) as value:
        assert value() == os.getpid()


def test_child_of_a_killed_parent_ends_although_nobody_reads_its_value():
    script = """
import os
from ctk_catalog import forked
forked.HAS_SPARE_CORE = True
with forked.computing(lambda: bytes(2**22)):
    os.kill(os.getpid(), 9)
"""
    # Its stdout is at an end only when the child has ended too.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")


def test_updates_print_and_write_the_same_with_and_without_it(catalog, tmp_path, monkeypatch):
    inputs = tree(tmp_path / "13.1.1", "lib64/libcudart.so.13")
    results = []
    for has_spare_core in (True, False):
        monkeypatch.setattr(forked, "HAS_SPARE_CORE", has_spare_core)
        monkeypatch.chdir(shutil.copytree(catalog.parents[1], tmp_path / "copy"))
        printed = [run("update", inputs).output, run("update", inputs).output]
        Path("generated/ctk_loader/_data.py").unlink()
        printed.append(run("update", inputs).output)
        run("check")
        results.append((printed, snapshot(Path.cwd())))
        monkeypatch.chdir(tmp_path)
        shutil.rmtree("copy")
    assert results[0] == results[1]
    assert results[0][0][1].endswith("Nothing to change.\n")
    assert results[0][0][2].endswith("Changed generated/ctk_loader/_data.py.\n")


def read_after(interference, path):
    """Return sources during whose scan something else changes the workspace."""

    class Interfered(Sources):
        def read(self, *arguments):
            interference()
            return super().read(*arguments)

    return Interfered([str(path)])


def test_loader_that_was_rendered_ahead_is_not_used_after_a_hand_edit(catalog, tmp_path):
    known = tree(tmp_path / "13.1.1", "lib64/libcudart.so.13")
    run("update", known)
    edited = catalog.read_text().replace("cudart64_12.dll", "cudart64_110.dll")
    update(None, read_after(lambda: catalog.write_text(edited), known))
    assert "cudart64_110.dll" in Path("generated/ctk_loader/_data.py").read_text()


def test_loader_that_was_rendered_ahead_is_not_used_if_a_name_is_restored(catalog, tmp_path):
    before = catalog.read_text()
    known = tree(tmp_path / "13.1.1", "lib64/libcudart.so.13")
    run("update", known)
    catalog.write_text(before)
    run("update", known)
    assert "libcudart.so.13" in entry("cudart").linux_sonames
    run("check")


def test_loader_that_was_rendered_ahead_is_not_used_for_a_release_with_no_new_name(
    catalog, tmp_path
):
    run("update", tree(tmp_path / "12.1.0", "lib64/libcudart.so.12"))
    assert "12.1.0" in Path("generated/SUPPORT.md").read_text()


def test_workspace_whose_symbols_were_read_is_opened_again(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.1.1", "one"))
    workspace = Workspace.open(None)
    (build,) = workspace.builds("cublas")
    assert workspace.is_current()
    assert build.has("one")
    assert not workspace.is_current()


@pytest.mark.parametrize("command", ["update", "forget"])
def test_evidence_that_changed_during_the_scan_is_read_again(catalog, tmp_path, command):
    """The catalog stays as it is. `update` adds a file of readings, and `forget` edits one."""
    known, other, third = (tree(tmp_path / f"12.{n}.0", "lib64/libcudart.so.12") for n in (1, 2, 3))
    run("update", known, other)
    argument = third if command == "update" else other.name
    update(None, read_after(lambda: run(command, argument), known))
    releases = list(map(str, Workspace.open(None).evidence.releases()))
    assert releases == (["12.1.0", "12.2.0", "12.3.0"] if command == "update" else ["12.1.0"])
    run("check")


def test_evidence_that_is_unreadable_only_before_the_lock_stops_nothing(catalog, tmp_path):
    known = tree(tmp_path / "13.1.1", "lib64/libcudart.so.13")
    run("update", known)
    vanishing = Path("catalog/releases/gone.json")
    vanishing.symlink_to("nowhere")
    assert not update(None, read_after(vanishing.unlink, known)).changes
