"""cuda-pathfinder's own catalog, in each of its dialects."""

import difflib
import shutil
import subprocess
import sys

import pytest

from support.binaries import tree
from support.downloads import unpacked, wheel
from support.workspaces import entry, run, snapshot

FILE = "cuda/pathfinder/_dynamic_libs/descriptor_catalog.py"
# Each DLL with the wheel that has it, oldest first.
CUPTI = {
    "cupti64_2025.2.0.dll": "nvidia-cuda-cupti-cu12==12.9.19",
    "cupti64_2025.4.0.dll": "nvidia-cuda-cupti==13.1.75",
    "cupti64_2026.1.2.dll": "nvidia-cuda-cupti==13.2.86",
    "cupti64_13.dll": "nvidia-cuda-cupti==13.5.76",
}


def checkout(version, root):
    return shutil.copytree(unpacked(f"cuda-pathfinder=={version}"), root / "cuda_pathfinder") / FILE


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(), after.splitlines())
    return [f"{line[0]} {line[2:].strip()}" for line in lines if line[0] in "+-"]


@pytest.mark.parametrize("version", ["1.4.1", "1.7.0", "1.8.0", "1.10.2"])
def test_real_cupti_wheels_add_exactly_their_lines_in_release_order(tmp_path, monkeypatch, version):
    path = checkout(version, tmp_path)
    monkeypatch.chdir(tmp_path)
    before, files = path.read_text(), snapshot(tmp_path)
    run("check")
    run("update", *(wheel(pin, "windows-x86_64") for pin in CUPTI.values()))
    assert sorted(changed_lines(before, path.read_text())) == sorted(
        f'+ "{dll}",' for dll in CUPTI if dll not in before
    )
    oldest_first = entry("cupti").windows_dlls[:: 1 if version == "1.7.0" else -1]
    assert oldest_first == (*sorted(set(oldest_first) - {"cupti64_13.dll"}), "cupti64_13.dll")
    assert [name for name, data in snapshot(tmp_path).items() if data != files.get(name)] == [
        f"cuda_pathfinder/{FILE}"
    ]
    subprocess.run(
        [sys.executable, "-B", "-c", "import cuda.pathfinder"],
        cwd=tmp_path / "cuda_pathfinder",
        check=True,
    )
    run("check")


@pytest.mark.parametrize(
    ("version", "step"), [("1.4.1", 1), ("1.7.0", 1), ("1.8.0", -1), ("1.10.2", -1)]
)
def test_tuple_too_short_to_tell_its_direction_follows_the_file(tmp_path, version, step):
    path = checkout(version, tmp_path)
    run("update", "--catalog", path, tree(tmp_path / "99.0.0", "lib64/libcufile.so.99"))
    assert entry("cufile", path).linux_sonames[::step] == ("libcufile.so.0", "libcufile.so.99")


def test_what_lies_behind_a_helper_call_is_reported_and_left_alone(tmp_path):
    path = checkout("1.10.2", tmp_path)
    before = path.read_bytes()
    printed = run(
        "update", "--catalog", path, wheel(CUPTI["cupti64_13.dll"], "windows-aarch64")
    ).stdout
    assert (
        "Windows folder  nvidia/cu13/bin/arm64  cupti"
        in printed.partition("Could not be placed")[2]
    )
    assert path.read_bytes() == before


def test_check_finds_a_name_filed_under_the_wrong_library(tmp_path):
    path = checkout("1.4.1", tmp_path)
    path.write_text(path.read_text().replace('"nvjpeg64_12.dll"', '"nvjpeg2k_0.dll"'))
    assert (
        "nvjpeg2k_0.dll belongs to another library"
        in run("check", "--catalog", path, code=1).stdout
    )


@pytest.mark.full
def test_real_cusolver_of_13_5_adds_the_dependency_that_the_peer_lacks(tmp_path):
    path = checkout("1.10.2", tmp_path)
    run("update", "--catalog", path, wheel("nvidia-cusolver==12.4.2.4"))
    assert entry("cusolverMg", path).dependencies == ("nvJitLink", "cublasLt", "cublas", "cusparse")
