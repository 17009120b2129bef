"""NVIDIA's own tools for GPU code, from their wheels. They need no GPU."""

import hashlib
import os
import re
import shutil
import struct
import subprocess

from .downloads import cached, unpacked

CONTAINER = b"\x50\xed\x55\xba\x01\x00\x10\x00"
ENTRY = 16  # where the first one lies in its container

# The version of nvcc's own wheels, and that of the runtime, by series.
_NVCC_VERSIONS = {"13.1": ("13.1.115", "13.1.80"), "13.4": ("13.4.92", "13.4.92")}
_KERNEL = """
__global__ void kernelNUMBER(int *out) { *out = 1; }
void launchNUMBER(int *out) { kernelNUMBER<<<1, 1>>>(out); }
"""


def nvcc(series="13.1"):
    """Return an nvcc. It finds its parts only in one folder."""
    version, runtime = _NVCC_VERSIONS[series]
    pins = [f"nvidia-{name}=={version}" for name in ("cuda-nvcc", "nvvm", "cuda-crt")]

    def merge(folder):
        for pin in (*pins, f"nvidia-cuda-runtime=={runtime}"):
            source = unpacked(pin) / "nvidia/cu13"
            shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=os.link)

    return cached(f"nvcc-{version}", merge) / "bin/nvcc"


def cuobjdump():
    return unpacked("nvidia-cuda-cuobjdump==13.5.76") / "nvidia/cu13/bin/cuobjdump"


def kernel_library(*units, flags=(), series="13.1"):
    """The bytes of a library that nvcc builds from one translation unit for each list of targets.

    A list is written like "sm_80 compute_90". The library links the real libcudart.so.13.
    """

    def build(folder):
        objects = []
        for index, targets in enumerate(units):
            source = folder / f"unit{index}.cu"
            source.write_text(_KERNEL.replace("NUMBER", str(index)))
            objects.append(source.with_suffix(".o"))
            command = [nvcc(series), "-c", "-Xcompiler=-fPIC", *flags, source, "-o", objects[-1]]
            for code in targets.split():
                command.append(f"-gencode=arch=compute_{code.partition('_')[2]},code={code}")
            subprocess.run(command, check=True)
        runtime = nvcc(series).parents[1] / "lib/libcudart.so.13"
        subprocess.run(["g++", "-shared", *objects, runtime, "-o", folder / "library"], check=True)

    key = hashlib.sha256(repr((units, flags, series)).encode()).hexdigest()[:16]
    return (cached(f"built/kernels-{key}", build) / "library").read_bytes()


def by_nvcc(source, *flags):
    """The bytes of what nvcc makes of a source file, with flags like -c or -fatbin."""

    def build(folder):
        (folder / "source.cu").write_text(source)
        subprocess.run([nvcc(), *flags, "source.cu", "-o", "output"], check=True, cwd=folder)

    key = hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]
    return (cached(f"built/nvcc-{key}", build) / "output").read_bytes()


def container(targets):
    """The container of one translation unit, for targets like "sm_80 compute_90"."""
    return first_container(kernel_library(targets))


def by_cuobjdump(path):
    """The targets of a file's machine code and PTX. `-lelf` would not do: it drops an `f`."""
    done = subprocess.run([cuobjdump(), path], capture_output=True, text=True)
    assert done.returncode == 0 or "does not contain device code" in done.stderr, done.stderr
    found = {"cubin": set(), "ptx": set()}
    for kind, target in re.findall(
        r"Fatbin (elf|ptx) code:\n\t?=+\n\t?arch = sm_(\w+)", done.stdout
    ):
        found["cubin" if kind == "elf" else "ptx"].add(target)
    return found


def first_container(library):
    start = library.index(CONTAINER)
    (size,) = struct.unpack_from("<Q", library, start + 8)
    return library[start : start + ENTRY + size]
