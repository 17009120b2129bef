"""Every library and artifact of two whole releases, against cuda-pathfinder."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from loader.inputs import PLATFORM, peer, release
from loader.machine import WINDOWS, linux_only
from support import downloads

pytestmark = pytest.mark.full

NO_WHEEL = ("cudla", "cuobjclient")
# The peer lacks these names, and only some releases have their files.
NEWER_ARTIFACTS = {
    "header:cuda",
    "header:nvtx",
    "program:tileiras",
    "static_lib:nvptxcompiler_static",
}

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


# It shows the path and found_via of all that either finds, by label.
FIND_EVERYTHING = """
from cuda import pathfinder as theirs
from cuda.pathfinder._binaries.find_nvidia_binary_utility import UnsupportedBinaryError
from ctk_loader._finders import FINDER

def found(module, kind, name):
    try:
        result = getattr(module, FINDERS[kind])(name)
    except (RuntimeError, ValueError, UnsupportedBinaryError):
        return None
    return result and [getattr(result, "abs_path", result), getattr(result, "found_via", None)]

labels = {each.label: (each.kind, each.name) for each in FINDER.artifacts}
show([{label: found(module, *labels[label]) for label in labels} for module in (loader, theirs)])
"""
CONDA_PACKAGES = """
    cuda-cccl cuda-cudart-dev cuda-cudart-static cuda-cuobjdump cuda-cupti-dev
    cuda-nvcc-dev_linux-64 cuda-nvcc-tools cuda-nvdisasm cuda-nvml-dev cuda-nvprune cuda-nvrtc-dev
    cuda-nvvm-impl cuda-profiler-api cuda-sanitizer-api libcufft-static libcufile-dev libcurand-dev
    libnvfatbin-dev libnvjitlink-dev libnvjpeg-dev
"""


def install(machine, *majors, holding=("libraries",)):
    """The wheels in one site-packages, as pip would leave them."""
    site_packages = machine.root / "site-packages"
    for wheel in (wheel for major in majors for wheel in release(major, PLATFORM, holding)):
        shutil.copytree(wheel, site_packages, dirs_exist_ok=True, copy_function=link)
    machine.sys_path += [site_packages, peer()]
    return site_packages


def link(source, target):
    if not os.path.exists(target):
        (os.link if WINDOWS else os.symlink)(source, target)


@pytest.mark.parametrize("major", [12, 13])
def test_every_toolkit_library_loads_from_the_file_that_the_peer_picks(real_machine, major):
    site_packages = install(real_machine, major)
    libraries = [
        name
        for name in real_machine.run("show(loader.SUPPORTED_NVIDIA_LIBNAMES)")
        if name not in NO_WHEEL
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
    program = f"""
        warnings.simplefilter("error")
        names = [name for name in loader.SUPPORTED_NVIDIA_LIBNAMES if name not in {NO_WHEEL!r}]
        show(["cu13" in load(name).abs_path.split(os.sep) for name in names])
    """
    assert set(real_machine.run(program)) == {major == 13}


def differences_from_the_peer(machine, installation):
    """Return what only we find in the installation. All that the peer finds there must agree."""
    # A toolkit on this machine may have what the installation lacks.
    ours, theirs = (inside(each, installation) for each in machine.run(THEIRS, FIND_EVERYTHING))
    assert len(theirs) >= 15
    assert {label: ours.get(label) for label in theirs} == theirs
    return sorted(ours.keys() - theirs.keys() - NEWER_ARTIFACTS)


def inside(results, installation):
    folders = (installation, downloads.CACHE.resolve())  # a wheel's files are links into the cache
    kept = {}
    for label, result in results.items():
        if result and any(Path(result[0]).is_relative_to(folder) for folder in folders):
            kept[label] = result
    return kept


@pytest.mark.parametrize("major", [12, 13])
def test_every_artifact_of_the_wheels_is_the_one_that_the_peer_finds(real_machine, major):
    site_packages = install(real_machine, major, holding=("libraries", "artifacts"))
    only_ours = differences_from_the_peer(real_machine, site_packages)
    sanitizer = ["program:compute-sanitizer"] if major == 12 else []
    assert only_ours == ["header:cupti", "header:nvml", *sanitizer]


@linux_only
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
@pytest.mark.parametrize("version", ["12.9", "13.1"])
def test_every_artifact_of_conda_is_the_one_that_the_peer_finds(real_machine, version):
    def create(folder):
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", folder / "env"]
        command += ["--root-prefix", folder / "mamba", "--override-channels"]
        command += ["--channel", "conda-forge", f"cuda-version={version}", *CONDA_PACKAGES.split()]
        subprocess.run(command, check=True)
        shutil.rmtree(folder / "mamba")

    prefix = downloads.cached(f"conda/{version}", create).resolve() / "env"
    real_machine.env["CONDA_PREFIX"] = prefix
    real_machine.sys_path += [real_machine.root / "site-packages", peer()]
    only_ours = differences_from_the_peer(real_machine, prefix)
    assert only_ours == ["header:cupti", "header:nvml"]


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
