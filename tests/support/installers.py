"""NVIDIA's real libraries, laid out and packed as its installers are, which no test can get."""

import json
import os
import shutil
import subprocess

import pytest

from .binaries import put, real_dll, real_library, shared_object, tree
from .downloads import unpacked

_LINUX_FOLDERS = {
    "cudart": "cuda_cudart/targets/x86_64-linux/lib",
    "nvfatbin": "libnvfatbin/targets/x86_64-linux/lib",
    "cupti": "cuda_cupti/extras/CUPTI/lib64",
}
_WINDOWS_FOLDERS = {
    "cudart": "cuda_cudart/cudart/bin/x64",
    "nvfatbin": "libnvfatbin/nvfatbin/bin/x64",
    "cupti": "cuda_cupti/cupti/extras/CUPTI/lib64",
}


def linux_tree(root, release="13.1.1"):
    """What `cuda_*.run --extract` leaves: links, broken links and decoys included."""
    for library, folder in _LINUX_FOLDERS.items():
        real = real_library(library, release)
        file = put(root / folder / f"{real.name}.{release.partition('.')[2]}", real)
        file.with_name(real.name).symlink_to(file.name)
        file.with_name(f"lib{library}.so").symlink_to(real.name)
        component, _, inner = folder.partition("/")
        if inner.startswith("targets"):
            (root / component / "lib64").symlink_to(inner)
            (root / folder / "lib64").symlink_to(inner)
    put(root / _LINUX_FOLDERS["cudart"] / "stubs/libcuda.so", shared_object("libcuda.so.1"))
    put(
        root / "version.json",
        json.dumps({"cuda": {"name": "CUDA SDK", "version": release}}).encode(),
    )
    return tree(root, "nsight_compute/target/linux-desktop-glibc_2_11_3-x64/libcupti.so.11.8")


def windows_tree(root):
    """The payload of the 13.1.1 installer."""
    for library, folder in _WINDOWS_FOLDERS.items():
        real = real_library(library, platform="windows-x86_64")
        put(root / folder / real.name, real)
    decoys = (
        "PhysX/files/Common/cudart64_65.dll",
        "Display.Driver/nvvm70.dll",
        "nsight_systems/cupti64_129.dll",
    )
    return tree(root, *decoys)


def program(*names):
    """CI installs these programs, so there a missing one is a failure."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]}")


def makeself(folder, path, *flags, checksums=("--nomd5", "--nocrc")):
    script = f"touch {path}.executed"
    command = [
        program("makeself", "makeself.sh"),
        "--quiet",
        *checksums,
        *flags,
        folder,
        path,
        "CUDA",
        script,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return path


def seven_zip(*arguments, cwd=None):
    return subprocess.run(
        [program("7zz", "7z"), *arguments], check=True, capture_output=True, cwd=cwd
    ).stdout


def windows_installer(folder, path):
    """Join a real PE file, a 7z archive with the BCJ2 filter, and bytes for the signature."""
    archive = path.with_suffix(".7z")
    seven_zip("a", "-mx=1", "-mf=BCJ2", archive, ".", cwd=folder)
    false_start = b"7z\xbc\xaf\x27\x1c" + bytes(40)
    return put(path, real_dll() + false_start + archive.read_bytes() + bytes(100))


def version_file(root, version):
    put(root / "version.json", json.dumps({"cuda": {"version": version}}).encode())
    return root


def versioned_library(root, file_name, soname):
    """Put a library whose file has its full version, as an installer's has."""
    put(root / "lib64" / file_name, shared_object(soname))
    return root


def copied(folder, *files):
    for file in files:
        put(folder / file.name, file)
    return folder


def environment(folder, *pins):
    """Install real wheels into one site-packages folder."""
    for pin in pins:
        shutil.copytree(unpacked(pin), folder, dirs_exist_ok=True)
    return folder
