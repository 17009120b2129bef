"""Where the finders look, and which files they can use."""

import os
import shutil

import pytest

from loader.machine import WINDOWS, linux_only, make_foreign, windows_only
from loader.made_up_artifacts import LABELS, REGISTRY_KEY

every_kind = pytest.mark.parametrize("label", LABELS)
CONDA = "conda/Library" if WINDOWS else "conda"


def test_steps_come_in_the_documented_order(machine):
    machine.env |= {
        "CTK_LOADER_PATH": machine.root / "chosen",
        "CONDA_PREFIX": machine.root / "conda",
        "XDNN_PATH": machine.root / "own",
        "CUDA_HOME": machine.root / "named",
        "MADE_UP_SYSTEM": machine.root / "system [1]",
    }
    label = "header:xdnn"
    steps = {
        "CTK_LOADER_PATH": machine.artifact(label, "chosen"),
        "site-packages": machine.artifact_wheel(label, 13),
        "conda": machine.toolkit_artifact(label, CONDA),
        "XDNN_PATH": machine.toolkit_artifact(label, "own"),
        "CUDA_PATH": machine.toolkit_artifact(label, "named"),
        "supported_install_dir": machine.artifact(label, "system [1]/v9.10/include"),
    }
    machine.artifact(label, "system [1]/v9.9/include")
    for found_via, path in steps.items():
        found = machine.seek(label)
        assert (found.found_via, found.path) == (found_via, path)
        (path / "xdnn.h").unlink()


@every_kind
def test_wheel_in_any_entry_of_sys_path_is_found(machine, label):
    machine.wheels("xrt13", site="one")
    path = machine.artifact_wheel(label, 13, site="another")
    assert machine.seek(label).path == path


@every_kind
def test_toolkit_that_only_the_systems_loader_knows_is_found(machine, label):
    machine.search_path.append(machine.toolkit("toolkit", "xrt12").parent)
    path = machine.toolkit_artifact(label, "toolkit")
    found = machine.seek(label)
    assert found.path == path
    assert found.found_via == (None if label.startswith("program") else "system-ctk-root")
    assert machine.ran == []


def test_canary_serves_where_the_runtimes_own_installation_lacks_the_file(machine):
    machine.wheels("xrt12")
    machine.search_path.append(machine.toolkit("toolkit", "xrt12").parent)
    path = machine.toolkit_artifact("bitcode:xdevice", "toolkit")
    assert machine.seek("bitcode:xdevice").path == path


def test_toolkit_that_the_system_finds_and_a_variable_names_is_found_via_the_variable(machine):
    machine.search_path.append(machine.toolkit("toolkit", "xrt12", variable="CUDA_HOME").parent)
    machine.toolkit_artifact("header:xrt", "toolkit")
    assert machine.seek("header:xrt").found_via == "CUDA_PATH"


@every_kind
def test_root_variable_confines_the_toolkits_files(machine, label):
    machine.artifact_wheel(label, 13)
    machine.toolkit("toolkit", "xrt13", variable="CTK_LOADER_ROOT")
    assert machine.seek(label).path is None
    path = machine.toolkit_artifact(label, "toolkit")
    assert machine.seek(label).path == path


def test_root_variable_leaves_separately_packaged_files_alone(machine):
    machine.toolkit("toolkit", "xrt13", variable="CTK_LOADER_ROOT")
    path = machine.artifact_wheel("header:xdnn", 13)
    assert machine.seek("header:xdnn").path == path


def test_component_of_an_unpacked_installer_has_the_installers_major(machine):
    package = "/package" if WINDOWS else ""
    machine.env["CTK_LOADER_ROOT"] = machine.root / "installer"
    machine.toolkit(f"installer/builds/cuda_xrt{package}", "xrt13")
    path = machine.toolkit_artifact("program:xcc", f"installer/builds/cuda_xcc{package}")
    assert machine.seek("program:xcc", cuda_major=13).path == path
    assert machine.seek("program:xcc", cuda_major=12).path is None


def test_variables_that_differ_get_a_warning(machine):
    machine.env |= {"CUDA_PATH": machine.root / "one", "CUDA_HOME": machine.root / "another"}
    machine.toolkit_artifact("header:xrt", "one")
    (warning,) = machine.seek("header:xrt", warns=True).warnings
    assert warning.startswith("CUDA_PATH is ")


@linux_only
def test_conda_gives_the_toolkits_headers_for_this_machine(machine):
    machine.env["CONDA_PREFIX"] = machine.root / "conda"
    machine.artifact("header:xccl", "conda/include")
    foreign = machine.artifact("header:xrt", "conda/targets/sbsa-linux/include")
    path = machine.artifact("header:xccl", "conda/targets/x86_64-linux/include")
    assert machine.seek("header:xccl").path == path
    assert machine.seek("header:xrt").path is None
    assert f"{foreign}/xrt.h is built for another" in report(machine, "header:xrt")


def report(machine, label):
    return machine.python("-m", "ctk_loader", label).stdout


def test_folder_above_the_toolkit_says_nothing_of_the_architecture(machine):
    machine.env["CUDA_PATH"] = machine.root / "arm64/toolkit"
    path = machine.toolkit_artifact("static_lib:xdevrt", "arm64/toolkit")
    assert machine.seek("static_lib:xdevrt").path == path


def test_program_for_another_architecture_is_passed_over(machine):
    path = machine.artifact_wheel("program:xcc", 13)
    make_foreign(machine.put("xrt13", path.parent, path.name))
    assert machine.seek("program:xcc").path is None


@linux_only
def test_program_without_the_execute_bit_is_passed_over_and_named(machine):
    path = machine.artifact_wheel("program:xcc", 13)
    path.chmod(0o644)
    assert machine.seek("program:xcc").path is None
    assert f"{path} is not executable" in report(machine, "xcc")


@linux_only
@every_kind
def test_links_are_resolved(machine, label):
    path = machine.toolkit_artifact(label, "toolkit")
    (machine.root / "link").symlink_to("toolkit")
    machine.env["CUDA_PATH"] = "../link"
    assert machine.seek(label).path == path


@linux_only
def test_link_to_a_program_has_the_major_of_the_toolkit_that_it_leads_into(machine):
    machine.toolkit("toolkit", "xrt13")
    path = machine.toolkit_artifact("program:xcc", "toolkit")
    machine.toolkit("links", "xblas12", variable="CUDA_PATH")
    (machine.root / "links/bin").mkdir()
    (machine.root / "links/bin/xcc").symlink_to(path)
    assert machine.seek("program:xcc", cuda_major=13).path == path


@linux_only
def test_link_to_the_runtime_leads_to_its_toolkit(machine):
    runtime = machine.toolkit("toolkit", "xrt12")
    path = machine.toolkit_artifact("header:xrt", "toolkit")
    machine.artifact_wheel("header:xrt", 12)
    (machine.root / "links").mkdir()
    (machine.root / "links" / runtime.name).symlink_to(runtime)
    machine.search_path.append(machine.root / "links")
    assert machine.seek("header:xrt").path == path


@linux_only
def test_tree_of_links_comes_before_the_package_that_one_leads_into(machine):
    runtime = machine.toolkit("package", "xrt12")
    machine.toolkit_artifact("header:xrt", "package")
    path = machine.toolkit_artifact("header:xrt", "merged")
    (machine.root / "merged/lib64").mkdir()
    (machine.root / "merged/lib64" / runtime.name).symlink_to(runtime)
    machine.env["CUDA_PATH"] = machine.root / "merged"
    assert machine.seek("header:xrt").path == path


@linux_only
def test_toolkit_of_a_program_on_path_counts_but_a_wrapper_does_not(machine):
    machine.toolkit("toolkit", "xblas13")
    path = machine.toolkit_artifact("program:xcc", "toolkit")
    wrapper = machine.toolkit_artifact("program:xcc", "local")
    machine.env["PATH"] = os.pathsep.join([str(wrapper.parent), str(path.parent)])
    assert machine.seek("program:xcc").path == path
    assert machine.seek("program:xcc", cuda_major=12).path is None


@linux_only
def test_toolkit_in_a_default_folder_is_the_last_place(machine):
    machine.change_policy("xrt", toolkit_roots_linux=(str(machine.root / "cuda-*"),))
    machine.wheels("xrt12")
    machine.toolkit("cuda-12.4", "xblas12")
    path = machine.toolkit_artifact("program:xcc", "cuda-12.4")
    assert machine.seek("program:xcc").path == path


@linux_only
def test_debians_layout_is_a_toolkit(machine):
    runtime = machine.system("xrt12", folder="usr/lib/x86_64-linux-gnu")
    static = machine.artifact("static_lib:xdevrt", runtime.parent)
    machine.env["PATH"] = machine.toolkit_artifact("program:xcc", "usr").parent
    headers = machine.toolkit_artifact("header:xrt", "usr")
    assert machine.seek("static_lib:xdevrt").path == static
    assert machine.seek("header:xrt").path == headers


@windows_only
def test_static_library_is_of_the_interpreters_architecture(machine):
    machine.env["CUDA_PATH"] = machine.root / "toolkit"
    label = "static_lib:xdevrt"
    arm64 = machine.artifact(label, "toolkit/lib/arm64")
    plain = machine.artifact(label, "toolkit/lib")
    assert machine.seek(label).path == plain
    as_arm64 = "import ctk_loader._headers as headers; headers.MACHINE = 0xAA64"
    machine.artifact(label, "toolkit/lib/x64")
    assert machine.seek(label, before=as_arm64).path == arm64
    arm64.unlink()
    assert machine.seek(label, before=as_arm64).path is None
    as_x86 = "import ctk_loader._headers as headers; headers.MACHINE = 0x14C"
    assert machine.seek(label, before=as_x86).error_type == "UnsupportedArchError"


@windows_only
def test_batch_file_comes_before_the_program_that_it_starts(machine):
    path = machine.artifact_wheel("program:xprof", 13)
    batch = shutil.copy(path, path.with_suffix(".bat"))
    assert machine.seek("program:xprof").path == batch


def registry(folder):
    """Return code that registers a product below a key of this process's own, in place of HKLM."""
    return f"""
        import atexit, winreg
        path = rf"Software\\ctk-catalog-test-{{os.getpid()}}"
        parts = [path, *{REGISTRY_KEY!r}.split("/"), "2026.1"]
        keys = []
        for depth in range(1, len(parts) + 1):
            name = "\\\\".join(parts[:depth])
            keys.append(winreg.CreateKey(winreg.HKEY_CURRENT_USER, name))
            atexit.register(winreg.DeleteKey, winreg.HKEY_CURRENT_USER, name)
        winreg.SetValueEx(keys[-2], "CurrentVersion", 0, winreg.REG_SZ, "2026.1")
        winreg.SetValueEx(keys[-1], "", 0, winreg.REG_SZ, {str(folder)!r})
        winreg.HKEY_LOCAL_MACHINE = keys[0]
    """


@windows_only
def test_registry_gives_the_program_for_the_computers_architecture(machine):
    assert machine.seek("program:xprof").path is None
    arm64 = machine.artifact("program:xprof", "product/target-armv8")
    x64 = machine.artifact("program:xprof", "product/target-x64")
    registered = registry(machine.root / "product")
    assert machine.seek("program:xprof", before=registered).path == x64
    machine.setup.append("import ctk_loader._windows as windows; windows.is_arm64 = lambda: True")
    assert machine.seek("program:xprof", before=registered).path == arm64


@windows_only
def test_registration_without_a_folder_is_an_error_that_names_the_key(machine):
    found = machine.seek("program:xprof", before=registry(""))
    assert found.error_type == "RuntimeError"
    assert REGISTRY_KEY.replace("/", "\\") in found.error
