"""ctk-catalog verify, on NVIDIA's wheels and on built libraries."""

import shutil
import subprocess
import sys

import pytest

from loader.inputs import PINS, PLATFORM, installed, release
from support import downloads, workspaces
from support.binaries import put, real_library, shared_object

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux toolkits")


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, code=0):
    return workspaces.run("verify", *arguments, code=code).output


def table(output):
    lines = output.partition("\n\n")[0].splitlines()[1:]
    return [tuple(cell.strip() for cell in line.split("  ") if cell) for line in lines]


def cudart():
    return real_library("cudart", platform=PLATFORM)


def test_folder_of_wheels_gets_a_row_for_each_major_and_compiles_a_kernel(tmp_path):
    for key in (("cudart", 12), ("cudart", 13), ("nvrtc", 13)):
        wheel = downloads.wheel(PINS[key], PLATFORM)
        (tmp_path / wheel.name).symlink_to(wheel)
    shutil.copy(downloads.wheel(PINS["nvfatbin", 13], "windows-x86_64"), tmp_path)
    output = run(tmp_path)
    assert table(output) == [
        ("cudart", "13", "loads", "nvidia/cu13/lib/libcudart.so.13"),
        ("cudart", "12", "loads", "nvidia/cuda_runtime/lib/libcudart.so.12"),
        ("nvrtc", "13", "compiles", "nvidia/cu13/lib/libnvrtc.so.13"),
    ]
    assert "Not in this toolkit: nvJitLink, nvfatbin, " in output
    assert output.endswith("3 passed, 0 failed.\n")


def test_site_packages_folder_is_a_toolkit():
    assert table(run(installed("nvvm", 12))) == [
        ("nvvm", "12", "loads", "nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so")
    ]


def test_unpacked_installer_is_verified_without_its_decoys_or_the_callers_settings(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("CTK_LOADER_CUDA_MAJOR", "12")
    put(tmp_path / "builds/cuda_cudart/targets/x86_64-linux/lib/libcudart.so.13", cudart())
    put(
        tmp_path / "builds/cuda_cudart/targets/x86_64-linux/lib/stubs/libcuda.so",
        shared_object("libcuda.so.1"),
    )
    put(tmp_path / "builds/nsight_systems/lib/libcupti.so.12", shared_object("libcupti.so.12"))
    put(
        tmp_path / "builds/libcublas/lib64/libcublas.so.13",
        shared_object("libcublas.so.13", ["libcublasLt.so.13"]),
    )
    put(tmp_path / "builds/libcublas/lib64/libcublasLt.so.13", shared_object("libcublasLt.so.13"))
    assert [row[:3] for row in table(run("."))] == [
        (name, "13", "loads") for name in ("cudart", "cublas", "cublasLt")
    ]


def test_name_that_the_catalog_lacks_fails(tmp_path):
    put(tmp_path / "lib64/libcudart.so.99", shared_object("libcudart.so.99"))
    output = run(tmp_path, code=1)
    assert table(output) == [("cudart", "-", "FAILED")]
    assert "cudart was not found" in output


def test_damaged_library_fails_and_the_others_are_still_tried(tmp_path):
    put(tmp_path / "lib64/libcudart.so.13", cudart().read_bytes()[:50_000])
    put(tmp_path / "lib64/libcurand.so.10", shared_object("libcurand.so.10"))
    output = run(tmp_path, code=1)
    assert [row[2] for row in table(output)] == ["FAILED", "loads"]
    assert "cut short" in output


def test_dependency_from_outside_the_toolkit_does_not_count(tmp_path, monkeypatch):
    outside = put(tmp_path / "outside/libcublasLt.so.13", shared_object("libcublasLt.so.13"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(outside.parent))
    put(
        tmp_path / "toolkit/lib64/libcublas.so.13",
        shared_object("libcublas.so.13", ["libcublasLt.so.13"]),
    )
    assert "libcublasLt.so.13 is missing" in run(tmp_path / "toolkit", code=1)


def test_library_that_crashes_as_it_loads_fails_alone(tmp_path):
    put(tmp_path / "lib64/libcudart.so.13", cudart())
    source = b"#include <signal.h>\n"
    source += b"__attribute__((constructor)) static void crash(void) { raise(SIGKILL); }"
    command = ["gcc", "-shared", "-fPIC", "-o", tmp_path / "lib64/libcublas.so.13", "-xc", "-"]
    subprocess.run(command, input=source, check=True)
    output = run(tmp_path, code=1)
    assert "cublas ended the process: signal 9" in output
    assert output.endswith("1 passed, 1 failed.\n")


def test_nvrtc_without_its_builtins_fails_to_compile(tmp_path):
    shutil.copy(next(installed("nvrtc", 13).glob("**/libnvrtc.so.13")), tmp_path)
    assert "loads but cannot compile a kernel" in run(tmp_path, code=1)


def test_library_that_needs_the_missing_driver_is_no_failure(tmp_path):
    # Only Tegra has this part of the driver, so the test holds on a machine with a GPU too.
    put(tmp_path / "lib64/libcurand.so.10", shared_object("libcurand.so.10", ["libnvcudla.so"]))
    output = run(tmp_path)
    assert table(output) == [("curand", "-", "needs the driver")]
    assert output.endswith("0 passed, 0 failed, 1 could not be tried without the driver.\n")


@pytest.mark.parametrize(
    ("file", "argument", "message"),
    [
        ("other", "missing", "missing does not exist"),
        ("cuda.run", "cuda.run", "Unpack it first"),
        ("bin/cudart64_13.dll", ".", "holds no catalogued library for this machine"),
        ("nvidia_cut-1-py3-none-any.whl", ".", "cut or damaged zip file"),
    ],
)
def test_bad_input_is_exit_code_2(tmp_path, file, argument, message):
    put(tmp_path / file, b"PK")
    assert message in run(argument, code=2)


def test_help_says_that_the_toolkits_code_runs():
    assert "runs the toolkit's code" in run("--help")


@pytest.mark.full
@pytest.mark.parametrize("major", [12, 13])
def test_whole_release_passes(tmp_path, major):
    for wheel in release(major, PLATFORM):
        for library in wheel.glob("nvidia/**/lib*.so*"):
            link = tmp_path / "site-packages" / library.relative_to(wheel)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(library)
    assert run(tmp_path / "site-packages").endswith(
        "Not in this toolkit: cudla.\n28 passed, 0 failed.\n"
    )
