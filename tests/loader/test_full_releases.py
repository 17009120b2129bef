"""Every library of two whole releases, against cuda-pathfinder."""

import os
import shutil
from pathlib import Path

import pytest

from loader.inputs import PLATFORM, peer, release
from loader.machine import WINDOWS, linux_only
from support import downloads

pytestmark = pytest.mark.full

# The peer looks only where the site module says.
THEIRS = """
import site
site.getsitepackages = lambda *prefixes: [sys.path[2]]
from cuda.pathfinder import load_nvidia_dynamic_lib as load
"""
MAPPED = """
with open("/proc/self/maps") as maps:
    show(sorted({os.path.basename(line.strip()) for line in maps if "/nvidia/" in line}))
"""


def install(machine, *majors):
    """The wheels in one site-packages, as pip would leave them."""
    site_packages = machine.root / "site-packages"
    for wheel in (wheel for major in majors for wheel in release(major, PLATFORM)):
        shutil.copytree(wheel, site_packages, dirs_exist_ok=True, copy_function=link)
    machine.sys_path += [site_packages, peer()]
    return site_packages


def link(source, target):
    if not os.path.exists(target):
        (os.link if WINDOWS else os.symlink)(source, target)


@pytest.mark.parametrize("major", [12, 13])
def test_every_toolkit_library_loads_from_the_file_that_the_peer_picks(real_machine, major):
    site_packages = install(real_machine, major)
    no_wheel = {"cudla"}
    libraries = [
        name
        for name in real_machine.run("show(loader.SUPPORTED_NVIDIA_LIBNAMES)")
        if name not in no_wheel
    ]
    assert len(libraries) >= 27
    for library in libraries:
        ours = real_machine.load(library)
        assert (ours.cuda_major, ours.found_via) == (major, "site-packages"), library
        assert ours.path.is_relative_to(site_packages)
        assert ours.path == Path(real_machine.run(THEIRS, f"show(load({library!r}).abs_path)"))


@linux_only
def test_cusolver_of_cuda_12_maps_only_its_own_cublas_where_the_peer_maps_both(real_machine):
    site_packages = install(real_machine, 12, 13)
    for file in site_packages.glob("nvidia/cu13/lib/libcusolver*"):
        file.unlink()
    ours, theirs = (real_machine.run(loader, "load('cusolver')", MAPPED) for loader in ("", THEIRS))
    assert ours == [
        "libcublas.so.12",
        "libcublasLt.so.12",
        "libcusolver.so.11",
        "libcusparse.so.12",
        "libnvJitLink.so.12",
    ]
    assert {"libcublas.so.12", "libcublas.so.13"} <= set(theirs)


@pytest.mark.parametrize("major", [12, 13])
def test_pin_holds_for_every_library_in_one_process_with_both_majors_installed(real_machine, major):
    install(real_machine, 12, 13)
    real_machine.env["CTK_LOADER_CUDA_MAJOR"] = major
    program = """
        warnings.simplefilter("error")
        names = [name for name in loader.SUPPORTED_NVIDIA_LIBNAMES if name != "cudla"]
        show(["cu13" in load(name).abs_path.split(os.sep) for name in names])
    """
    assert set(real_machine.run(program)) == {major == 13}


@linux_only
def test_every_part_of_the_real_cudnn_opens_by_bare_name(real_machine):
    site_packages = downloads.unpacked("nvidia-cudnn-cu12==9.1.0.70", PLATFORM)
    real_machine.sys_path.append(site_packages)
    parts = sorted(path.name for path in site_packages.glob("nvidia/cudnn/lib/libcudnn_*"))
    program = f"""
        warnings.simplefilter("error")
        load("cudnn")
        show([part for part in {parts!r} if ctypes.CDLL(part)])
    """
    assert "libcudnn_ops.so.9" in parts
    assert real_machine.run(program) == parts
