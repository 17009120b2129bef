"""Toolkits and drivers that nothing points at directly."""

import os

import pytest

from loader.machine import linux_only


def put_compiler_on_path(machine, folder):
    compiler = machine.root / folder / "xcc"
    compiler.parent.mkdir(parents=True, exist_ok=True)
    compiler.touch(mode=0o755)
    machine.env["PATH"] = f"{machine.env['PATH']}{os.pathsep}{compiler.parent}/"
    return compiler


@linux_only
@pytest.mark.parametrize("build", ["xrt12", "xblas12", "xvvm12", "xdnn12"])
def test_toolkit_of_the_compiler_on_path_is_searched(machine, build):
    path = machine.toolkit("toolkit", build)
    put_compiler_on_path(machine, "toolkit/bin")
    loaded = machine.load(build[:-2])
    assert (loaded.path, loaded.found_via) == (path, "system-ctk-root")


@linux_only
def test_link_to_the_compiler_and_a_wrapper_before_it_are_seen_through(machine):
    path = machine.toolkit("toolkit", "xrt12")
    (machine.root / "toolkit/bin").mkdir()
    (machine.root / "toolkit/bin/xcc").touch()
    put_compiler_on_path(machine, "ccache/bin")
    link = put_compiler_on_path(machine, "usr/bin")
    link.unlink()
    link.symlink_to("../../toolkit/bin/xcc")
    assert machine.load("xrt").path == path


@linux_only
def test_tree_of_links_stands_for_a_toolkit(machine):
    path = machine.toolkit("view", "xrt12")
    link = put_compiler_on_path(machine, "view/bin")
    (machine.root / "store/bin").mkdir(parents=True)
    link.symlink_to(link.rename(machine.root / "store/bin/xcc"))
    assert machine.load("xrt").path == path


@linux_only
def test_compiler_in_a_relative_folder_of_path_is_not_followed(machine):
    machine.toolkit("current", "xrt12")
    put_compiler_on_path(machine, "current/bin")
    machine.env["PATH"] = "bin"
    assert "was not found" in machine.error("xrt")


@linux_only
def test_default_folders_come_last_and_the_newest_version_first(machine):
    roots = (f"{machine.root}/local/cuda", f"{machine.root}/local/cuda-*")
    machine.change_policy("xrt", toolkit_roots_linux=roots)
    machine.toolkit("local/cuda-backup", "xblas12")
    for folder in ("local/cuda-12.9", "local/cuda-12.10", "local/cuda"):
        path = machine.toolkit(folder, "xblas12")
        loaded = machine.load("xblas")
        assert (loaded.path, loaded.found_via) == (path, "system-ctk-root")
    path = machine.toolkit("compiler", "xblas12")
    put_compiler_on_path(machine, "compiler/bin")
    assert machine.load("xblas").path == path
    path = machine.toolkit("named", "xblas12", variable="CUDA_HOME")
    assert machine.load("xblas").path == path


@pytest.mark.parametrize("version", ["12.4", ""])
def test_math_libraries_of_the_hpc_sdk_are_found_beside_its_toolkit(machine, version):
    machine.toolkit(f"sdk/cuda/{version}", "xrt12", variable="CUDA_HOME")
    machine.toolkit("sdk/math_libs/13.0", "xblas13")
    path = machine.toolkit(f"sdk/math_libs/{version}", "xblas12")
    loaded = machine.load("xblas")
    assert (loaded.path, loaded.found_via) == (path, "CUDA_PATH")


@linux_only
def test_hpc_sdk_is_recognised_through_a_link(machine):
    machine.toolkit("sdk/cuda/12.4", "xrt12")
    path = machine.put("xblas12", "sdk/math_libs/12.4/targets/x86_64-linux/lib")
    (machine.root / "link").symlink_to("sdk/cuda/12.4")
    machine.env["CUDA_HOME"] = machine.root / "link"
    assert machine.load("xblas").path == path


def test_math_library_of_the_hpc_sdk_takes_its_dependency_from_the_same_sdk(machine):
    machine.wheels("xlink12old")
    machine.toolkit("sdk/cuda/12.4", "xlink12", variable="CUDA_HOME")
    machine.toolkit("sdk/math_libs/12.4", "xsparse12")
    machine.load("xsparse")
    assert machine.ran == ["xlink12", "xsparse12"]


@linux_only
def test_driver_is_found_in_a_folder_that_the_catalog_names_after_the_systems_own(machine):
    machine.change_policy("xdrv", system_dirs_linux=("/no/such", f"{machine.root}/opengl-driver"))
    path = machine.put("xdrv", "opengl-driver")
    loaded = machine.load("xdrv")
    assert (loaded.path, loaded.found_via) == (path, "system-search")
    machine.wheels("xrt12", "xrt13")
    machine.env["MADE_UP_DRIVER"] = 12020
    assert machine.load("xrt").cuda_major == 12
    on_the_path = machine.driver(13000)
    assert machine.load("xdrv").path == on_the_path
