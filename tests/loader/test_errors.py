"""Each failure says what happened and what to do."""

import pytest

from loader.machine import WINDOWS, linux_only, preloading
from loader.made_up import BUILDS


def test_not_found_lists_each_place_and_the_install_commands(machine):
    machine.wheels("xblas13")
    for variable in ("CONDA_PREFIX", "CUDA_PATH"):
        machine.toolkit(variable, "xblas13", variable=variable)
    lines = machine.error("xvvm").split("\n")
    assert lines[:2] == ["xvvm was not found.", f"Looked for {BUILDS['xvvm13'].name()} in:"]
    places = dict(line.strip().partition(": ")[::2] for line in lines[2:-1])
    assert list(places) == [
        "this process",
        "site-packages",
        "conda",
        "system-search",
        "CUDA_PATH",
        "system-ctk-root",
    ]
    assert str(machine.root / "site") in places["site-packages"]
    assert str(machine.root / "CONDA_PREFIX") in places["conda"]
    assert str(machine.root / "CUDA_PATH" / "xvvm") in places["CUDA_PATH"]
    assert (
        "`pip install nvidia-xvvm-cu13` (CUDA 13) or `pip install nvidia-xvvm-cu12` (CUDA 12)"
        in lines[-1]
    )


def test_install_command_is_for_the_major_in_the_process(machine):
    machine.wheels("xrt12")
    assert machine.error("xblas", before="load('xrt')").endswith(
        "with `pip install nvidia-xblas-cu12` (CUDA 12)."
    )


def test_hundreds_of_sys_path_entries_are_summed_up(machine):
    error = machine.error("xrt", before="sys.path += [f'entry{number}' for number in range(500)]")
    assert " more\n" in error
    assert "entry499" not in error


def test_missing_library_of_the_system_is_named(machine):
    path = machine.wheels("xjpeg13")
    error = machine.error("xjpeg")
    assert error.startswith(f"xjpeg was found at {path} but cannot be loaded")
    assert BUILDS["foreign"].name() in error


@linux_only
def test_system_library_that_cannot_load_is_not_called_missing(machine):
    machine.system("xjpeg13")
    assert "cannot be loaded: libxforeign.so.1: cannot open shared object file" in machine.error(
        "xjpeg"
    )


@linux_only
def test_dependency_that_is_too_old_gives_the_systems_reason(machine):
    machine.wheels("xsparse12", "xlink12old")
    assert "undefined symbol: in_xlink12" in machine.error("xsparse")


@pytest.mark.parametrize("kept", [0, 20, 100, 1000, 5000])
def test_cut_file_is_an_error_not_a_crash(machine, kept):
    path = machine.wheels("xrt13")
    path.write_bytes(path.read_bytes()[:kept])
    assert machine.error("xrt").startswith(f"xrt was found at {path} but cannot be loaded")


def test_missing_driver_names_the_file_the_causes_and_the_manual(machine):
    error = machine.error("xdrv")
    words = (
        ["LoadLibraryExW", "nvidia-smi"]
        if WINDOWS
        else ["dlopen", "ldconfig -p | grep libxdrv", "WSL"]
    )
    for word in (BUILDS["xdrv"].name(), *words, "container", '"No driver" in docs/loader.md'):
        assert word in error


def test_library_that_links_the_driver_says_that_the_driver_is_missing(machine):
    machine.wheels("xmp13")
    assert f"The NVIDIA driver's {BUILDS['xdrv'].name()} was not found" in machine.error("xmp")


@linux_only
@pytest.mark.parametrize("how", ["unversioned", "linked", "linked from outside", "already loaded"])
def test_stub_is_never_returned_as_the_driver(machine, how):
    stub = machine.put("xdrv", "toolkit/lib64/stubs", name="libxdrv.so")
    folder = machine.root if how == "linked from outside" else stub.parent
    if how.startswith("linked"):
        (folder / "libxdrv.so.1").symlink_to(stub)
    if how != "already loaded":
        machine.search_path.append(folder)
    error = machine.error("xdrv", before=preloading(stub) if how == "already loaded" else "")
    assert error.count("is a link-time stub") == 1
    assert f"{folder}/libxdrv.so" in error


@linux_only
def test_stub_is_refused_the_second_time_too(machine):
    machine.system("xdrv", folder="stubs")
    assert "is a link-time stub" in machine.error("xdrv", before="attempt('xdrv')")


@pytest.mark.parametrize(
    ("typed", "meant"), [("xblass", "xblas"), ("XSOLVERMG", "xsolverMg"), (None, "xsparse")]
)
def test_unknown_name_suggests_the_nearest(machine, typed, meant):
    error = machine.error(typed or BUILDS["xsparse12"].name(), kind="DynamicLibUnknownError")
    assert error.endswith(f"Did you mean {meant!r}?")


def test_name_like_no_other_gets_the_list(machine):
    assert "Known: xrt, xrtc, " in machine.error("pandas", kind="DynamicLibUnknownError")


def test_library_of_the_other_system_is_not_available(machine):
    outcome = machine.attempt("xelsewhere")
    assert outcome.error_types[:3] == [
        "DynamicLibNotAvailableError",
        "DynamicLibNotFoundError",
        "RuntimeError",
    ]
    assert "xelsewhere" not in machine.run("show(loader.SUPPORTED_NVIDIA_LIBNAMES)")


@linux_only
def test_unsupported_system_imports_and_offers_nothing(machine):
    error = machine.error(
        "xrt", before="sys.platform = 'darwin'", kind="DynamicLibNotAvailableError"
    )
    assert error == "xrt is not available on darwin."


def test_root_that_is_no_folder_is_refused(machine):
    machine.env["CTK_LOADER_ROOT"] = "no such"
    assert "CTK_LOADER_ROOT is 'no such', which is not a folder" in machine.error(
        "xrt", kind="ValueError"
    )


def test_control_characters_in_a_path_stay_text(machine):
    machine.env["CUDA_PATH"] = "a\x1b[2J\nb"
    assert "a\\x1b[2J\\nb" in machine.error("xrt")
