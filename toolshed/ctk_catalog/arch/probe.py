"""Run as a script, in a process of its own: load the given libraries, nvrtc last, and print what it can build."""

import ctypes
import json
import sys


def describe(nvrtc: ctypes.CDLL) -> dict[str, object]:
    major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    nvrtc.nvrtcGetNumSupportedArchs(ctypes.byref(count))
    gpus = (ctypes.c_int * count.value)()
    nvrtc.nvrtcGetSupportedArchs(gpus)
    if failed := [gpu for gpu in gpus if not compiles(nvrtc, str(gpu))]:
        sys.exit(f"it lists sm_{failed[0]} but cannot compile for it")
    # nvrtc lists no suffixes, so only a trial tells which it takes.
    names = [f"{gpu}{suffix}" for gpu in sorted(gpus) for suffix in ("", "a", "f")]
    targets = [name for name in names if name.isdigit() or compiles(nvrtc, name)]
    return {"version": [major.value, minor.value], "targets": targets}


def compiles(nvrtc: ctypes.CDLL, target: str) -> bool:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), b"__global__ void kernel() {}", b"trial.cu", 0, None, None
    )
    options = (ctypes.c_char_p * 1)(f"--gpu-architecture=sm_{target}".encode())
    status: int = nvrtc.nvrtcCompileProgram(program, len(options), options)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status == 0


if __name__ == "__main__":
    try:
        # nvrtc opens its builtins by name, and some wheels have no RUNPATH to find them by.
        libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
        print(json.dumps(describe(libraries[-1])))
    except (OSError, AttributeError) as error:
        sys.exit(str(error))
