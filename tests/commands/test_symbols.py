"""Symbols in the evidence: what is stored, reported and taken back."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctk_catalog.model.evidence import RecordKey
from ctk_catalog.model.exports import Exports
from ctk_catalog.model.platform import Platform
from ctk_catalog.model.release import Label
from ctk_catalog.workspace import symbol_files
from support.binaries import SMALL_WHEELS, put, tree
from support.downloads import REPO, wheel
from support.workspaces import run, snapshot

CUBLAS = Path("catalog/symbols/cublas.txt")


def exporting(root, *symbols, soname="libcublas.so.13"):
    root.mkdir(parents=True)
    source = "".join(f"void {symbol}(void) {{}}\n" for symbol in symbols)
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", root / soname, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return root


def symbol_lines():
    return CUBLAS.read_text().partition("\n\n")[2].splitlines()


def test_each_symbol_is_stored_once_and_a_bump_touches_only_what_came_or_went(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.0.0", "stays", "goes"))
    run("update", exporting(tmp_path / "13.1.0", "stays", "goes"))
    assert symbol_lines() == ["goes 13.0.0-", "stays 13.0.0-"]
    new = exporting(tmp_path / "13.2.0", "stays", "comes", "also")
    printed = run("update", new, "--report", "bump.md").stdout
    assert symbol_lines() == [
        "also 13.2.0-",
        "comes 13.2.0-",
        "goes 13.0.0-13.1.0",
        "stays 13.0.0-",
    ]
    assert "Symbols since 13.1.0\n  cublas  2 added  1 removed  goes\n" in printed
    assert "| `cublas` | 2 added | 1 removed | `goes` |" in Path("bump.md").read_text()
    assert "Nothing to change" in run("update", new).stdout


def test_diff_names_what_cuda_13_removed_from_the_real_runtime_on_each_system(catalog):
    for platform in ("windows-x86_64", "linux-x86_64"):
        for release, pins in SMALL_WHEELS.items():
            run("update", "--release", release, wheel(pins["cudart"], platform))
        (row,) = json.loads(run("diff", "--json", "12", "13").stdout)["symbols"]
        assert "cudaThreadSynchronize" in row["removed_symbols"]
        assert "cudaMalloc" not in row["removed_symbols"]
        assert row["added"] > 0


def test_listing_shows_no_symbols_which_is_no_removal(catalog, tmp_path):
    run("update", "--release", "12.9.1", wheel(SMALL_WHEELS["12.9.1"]["cudart"], "windows-x86_64"))
    before = snapshot(Path("catalog/symbols"))
    printed = run("update", REPO / "fixtures/demo/cuda_13.1.1_windows.txt").stdout
    assert "Symbols" not in printed + run("diff", "12", "13").stdout
    assert snapshot(Path("catalog/symbols")) == before != {}


def test_retire_drops_the_symbols_of_its_releases(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.1.0", "stays"))
    only_new = CUBLAS.read_bytes()
    run("update", exporting(tmp_path / "13.0.0", "stays", "goes"))
    run("retire", "13.0")
    assert CUBLAS.read_bytes() == only_new
    run("retire", "13")
    assert not CUBLAS.exists()


@pytest.mark.parametrize("had_symbols", [True, False])
def test_forget_takes_back_symbols_added_to_a_library_on_record(catalog, tmp_path, had_symbols):
    run("update", exporting(tmp_path / "13.1.0", "old"))
    if not had_symbols:
        shutil.rmtree("catalog/symbols")
    before = snapshot(Path.cwd())
    run("update", exporting(tmp_path / "again/13.1.0", "old", "new"))
    assert symbol_lines() == ["new 13.1.0-", "old 13.1.0-"]
    run("forget", "13.1.0")
    assert snapshot(Path.cwd()) == before


def test_commands_that_need_no_symbols_do_not_read_them(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.1.0", "one"))
    CUBLAS.write_text("<<<<<<< HEAD\n")
    run("generate")
    run("which", "libcublas.so.13")
    run("update", exporting(tmp_path / "13.2.0", "other", soname="libcudart.so.13"))
    assert "cublas.txt is not a file of symbols" in run("check", code=2).stderr


def test_symbols_of_evidence_that_was_deleted_by_hand_do_not_come_back(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.1.0", "wrong"))
    os.remove("catalog/releases/13.1.0-linux-x86_64.json")
    run("update", exporting(tmp_path / "again/13.1.0", "right"))
    assert symbol_lines() == ["right 13.1.0-"]


def test_file_checked_out_with_crlf_is_the_same(catalog, tmp_path):
    root = exporting(tmp_path / "13.1.0", "one")
    run("update", root)
    put(CUBLAS, CUBLAS.read_bytes().replace(b"\n", b"\r\n"))
    assert "Nothing to change" in run("update", root).stdout


def test_committed_symbols_stay_small():
    assert 0 < sum(map(len, snapshot(REPO / "catalog/symbols").values())) < 3_000_000


def test_final_release_names_the_symbols_that_its_pre_release_had(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.5.0", "old"))
    run("update", exporting(tmp_path / "13.6.0rc1", "old", "kept", "trial"))
    final = exporting(tmp_path / "13.6.0", "old", "kept")
    report = json.loads(run("update", "--json", final).stdout)
    assert [row["removed_symbols"] for row in report["symbols"]] == [[]]
    assert [row["removed_symbols"] for row in report["pre_release_symbols"]] == [["trial"]]


LABELS = map(Label.from_stored, ["12.0.0", "12.9.1", "13.6.0rc1", "13.6.0", "13.10.0"])
KEYS = [RecordKey(label, platform) for label in LABELS for platform in Platform]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYS), st.frozensets(st.sampled_from("abcde"))))
def test_file_gives_back_each_reading_exactly(readings):
    exports = Exports()
    for key, symbols in readings.items():
        exports = exports.with_symbols(frozenset([key]), symbols)
    stored = symbol_files.parse(symbol_files.dump(exports), CUBLAS)
    assert {key: stored.symbols_in(key) for key in stored.read} == readings


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("forgotten", ["a", "b", "c", "ab", "ba", "ac", "cb"])
def test_forget_leaves_exactly_what_the_other_inputs_export(catalog, tmp_path, forgotten, together):
    inputs = {"a": {"all", "ab", "a"}, "b": {"all", "ab", "bc", "b"}, "c": {"all", "bc", "c"}}
    folders = [exporting(tmp_path / name, *symbols) for name, symbols in inputs.items()]
    for batch in [folders] if together else zip(folders):
        run("update", "--release", "13.1.0", *batch)
    for name in forgotten:
        run("forget", name)
        del inputs[name]
    assert symbol_lines() == [f"{name} 13.1.0-" for name in sorted(set().union(*inputs.values()))]


def test_symbols_beside_an_older_record_stay_until_their_last_input_goes(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.1.0", "old"))
    shutil.rmtree("catalog/symbols")
    before = snapshot(Path.cwd())
    run("update", "--release", "13.1.0", exporting(tmp_path / "a", "both"))
    run("update", "--release", "13.1.0", exporting(tmp_path / "b/lib", "both").parent)
    run("forget", "a")
    assert symbol_lines() == ["both 13.1.0-"]
    run("forget", "b")
    assert snapshot(Path.cwd()) == before


def git(*arguments, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run(["git", *identity, *arguments], check=check, capture_output=True)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_evidence_joins_the_symbols_of_two_merged_bumps(catalog, tmp_path):
    def bump(release, *symbols):
        run("update", exporting(tmp_path / release, *symbols))
        git("add", "catalog", "generated")
        git("commit", "-m", release)

    git("init", "-b", "ours")
    bump("13.0.0", "goes", "stays")
    git("branch", "theirs")
    bump("13.1.0", "goes", "once", "stays")
    git("switch", "theirs")
    bump("13.2.0", "comes", "stays")
    git("merge", "ours", check=False)
    git("checkout", "--ours", "generated")
    assert "<<<<<<<" in CUBLAS.read_text()
    run("update", "--from-evidence")
    assert symbol_lines() == ["comes 13.2.0-", "goes 13.0.0-13.1.0", "once 13.1.0", "stays 13.0.0-"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_evidence_joins_two_bumps_of_one_release(catalog, tmp_path):
    def bump(branch, library):
        git("switch", "-C", branch, "base")
        run("update", tree(tmp_path / branch / "13.1.0", library))
        git("add", "catalog", "generated")
        git("commit", "-m", branch)

    git("init", "-b", "base")
    git("add", "catalog")
    git("commit", "-m", "base")
    bump("theirs", "libcudart.so.13")
    bump("ours", "libcublas.so.13")
    git("merge", "theirs", check=False)
    git("checkout", "--ours", "generated", "catalog/descriptor_catalog.py")
    assert "a git merge's two sides" in run("diff", "13", "13", code=2).stderr
    run("update", "--from-evidence")
    record = Path("catalog/releases/13.1.0-linux-x86_64.json").read_text()
    assert "libcudart.so.13" in record
    assert "libcublas.so.13" in record
    run("check")
    catalog.write_text(f"<<<<<<< HEAD\n{catalog.read_text()}")
    assert "Keep either side" in run("update", "--from-evidence", code=2).stderr


def test_from_evidence_refuses_a_conflict_that_git_no_longer_has(catalog, tmp_path):
    run("update", exporting(tmp_path / "13.1.0", "one"))
    CUBLAS.write_text("<<<<<<< HEAD\n")
    assert "cublas.txt is not a file of symbols" in run("update", "--from-evidence", code=2).stderr
