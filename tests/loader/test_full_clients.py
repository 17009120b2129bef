"""cuda-pathfinder's real clients on this loader, with cuda-pathfinder uninstalled and no GPU."""

import hashlib
import shutil
import subprocess
import sys

import pytest

from loader.machine import linux_only
from support import downloads

pytestmark = [pytest.mark.full, linux_only]

COMPILERS = (
    "cuda-bindings==13.5.1",
    "cuda-core==1.3.1",
    "numba-cuda==0.30.4",
    "numba==0.68.1",
    "numpy<2.5",  # numba-cuda calls row_stack, which 2.5 removed
    "cuda-toolkit[nvrtc,nvvm,nvjitlink,cudart,cccl,nvcc]==13.4.3",
)
# These get only the dependencies that the tests reach.
OTHERS = (
    "--no-deps",
    "cuda-cccl==1.2.1",
    "cupy-cuda13x==14.2.0",
    "nccl4py==0.7.0",
    "nvmath-python==1.1.0",
    "nvshmem4py-cu13==0.4.1",
    "nvidia-curand==10.4.1.81",
    "nvidia-libmathdx-cu13==0.5.0.7",
    "nvidia-nccl-cu13==2.32.7",
    "nvidia-nvshmem-cu13==3.9.1",
    "typing-extensions",
)
KERNEL = 'extern "C" __global__ void twice(int *n) { *n *= 2; }'
CALLS_LIBDEVICE = """
target triple = "nvptx64-unknown-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-\
f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
declare float @__nv_sinf(float)
define float @sine(float %x) {
  %y = call float @__nv_sinf(float %x)
  ret float %y
}
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""


def installed(requirements):
    def install(folder):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
        subprocess.run([*pip, "--target", folder, *requirements], check=True)
        for path in (*folder.glob("cuda/pathfinder"), *folder.glob("cuda_pathfinder-*")):
            shutil.rmtree(path)

    recipe = hashlib.sha256(repr((requirements, sys.version_info[:2])).encode()).hexdigest()[:12]
    return downloads.cached(f"clients/{recipe}", install).resolve()


@pytest.fixture
def clients(real_machine):
    real_machine.setup += [
        "import importlib.util, site",
        *(f"site.addsitedir({str(installed(each))!r})" for each in (COMPILERS, OTHERS)),
        "assert not importlib.util.find_spec('cuda.pathfinder')",
        "loader.install_as_pathfinder()",
        f"KERNEL = {KERNEL!r}",
    ]
    return real_machine


def toolkit(path):
    return str(installed(COMPILERS) / "nvidia/cu13" / path)


def test_cuda_bindings_compiles_with_nvrtc(clients):
    program = """
        from cuda.bindings import nvrtc
        _, program = nvrtc.nvrtcCreateProgram(KERNEL.encode(), b"k.cu", 0, [], [])
        nvrtc.nvrtcCompileProgram(program, 0, [])
        ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
        nvrtc.nvrtcGetPTX(program, ptx)
        show([b".entry twice" in ptx, nvrtc.nvrtcVersion()[1:]])
    """
    assert clients.run(program) == [True, [13, 4]]


def test_cuda_core_compiles_and_links_a_cubin(clients):
    program = """
        from cuda.core import Linker, LinkerOptions, Program, ProgramOptions
        compiled = Program(KERNEL, "c++", ProgramOptions(arch="sm_80")).compile("cubin")
        options = dict(arch="sm_80", link_time_optimization=True)
        part = Program(KERNEL, "c++", ProgramOptions(**options)).compile("ltoir")
        linked = Linker(part, options=LinkerOptions(**options)).link("cubin")
        cubins = (compiled.code, linked.code)
        show([cubin.startswith(b"\\x7fELF") and b"twice" in cubin for cubin in cubins])
    """
    assert clients.run(program) == [True, True]


def test_cuda_core_finds_libdevice(clients):
    program = f"""
        from cuda.core import Program, ProgramOptions
        options = ProgramOptions(arch="sm_80", use_libdevice=True)
        show(Program({CALLS_LIBDEVICE!r}, "nvvm", options).compile("ptx").code.decode())
    """
    ptx = clients.run(program)
    assert "sine" in ptx
    assert ".extern .func" not in ptx


def test_numba_cuda_gives_ptx(clients):
    program = """
        import math
        from numba import cuda, float32
        from numba.cuda.cuda_paths import get_cuda_paths
        def sine(values):
            values[0] = math.sin(values[0])
        ptx, _ = cuda.compile_ptx(sine, (float32[:],), cc=(8, 0))
        show([".entry" in ptx, get_cuda_paths()["include_dir"].info])
    """
    assert clients.run(program) == [True, toolkit("include")]


def test_cupy_finds_nvcc_and_loads_nvrtc(clients):
    program = """
        import cupy
        from cupy_backends.cuda.libs import nvrtc
        show([cupy.cuda.get_nvcc_path(), nvrtc.getVersion()])
    """
    assert clients.run(program) == [toolkit("bin/nvcc"), [13, 4]]


def test_nvmath_loads_mathdx_and_finds_curands_headers(clients):
    program = (
        "import nvmath.device.curand_kernel_numba as device; show(device.curand_kernel_header)"
    )
    assert clients.run(program) == str(installed(OTHERS) / "nvidia/cu13/include/curand_kernel.h")


def test_nvmath_knows_the_error_for_a_missing_library(clients):
    program = """
        from nvmath.distributed._internal.nvshmem import _is_missing_library_error
        try:
            load("cudart", cuda_major=99)
        except RuntimeError as error:
            show(_is_missing_library_error(error))
    """
    assert clients.run(program) is True


def test_cuda_cccl_finds_the_runtimes_headers(clients):
    program = "from cuda.cccl import get_include_paths; show(get_include_paths().cuda)"
    assert clients.run(program) == toolkit("include")


def test_nvshmem4py_loads_its_library_and_finds_its_headers(clients):
    program = """
        import nvshmem.core
        import nvshmem.bindings.device.numba as device
        show([str(nvshmem.core.get_version()), device.INCLUDE_PATH, device.CCCL_INCLUDE_PATH])
    """
    version, *headers = clients.run(program)
    assert "3.9.1" in version
    assert headers == [str(installed(OTHERS) / "nvidia/nvshmem/include"), toolkit("include/cccl")]


def test_nccl4py_loads_its_library(clients):
    program = "import nccl.core; show(str(nccl.core.get_version().libnccl.version))"
    assert clients.run(program) == "2.32.7"
