"""Try one library in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .verdict import Outcome, Result

_TIMEOUT_SECONDS = 120
# The toolkit comes last in sys.path, so that wheels are found in it but it can replace no module.
_PRELUDE = "import os, sys; sys.path.append(os.environ['CTK_LOADER_ROOT'])\n"
_REPORT = "import runpy; runpy.run_module('ctk_loader', run_name='__main__')"
_START_OF_REPORT = '{\n  "python"'
_COMPILER = "nvrtc"
_COMPILE = """
import ctypes
from ctk_loader import load_nvidia_dynamic_lib

loaded = load_nvidia_dynamic_lib("nvrtc")
nvrtc = ctypes.CDLL(loaded.abs_path, handle=loaded._handle_uint)
program = ctypes.c_void_p()

def fetch(what):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode(errors="replace")

kernel = b"__global__ void twice(int *n) { *n *= 2; }"
nvrtc.nvrtcCreateProgram(ctypes.byref(program), kernel, b"k.cu", 0, None, None)
if nvrtc.nvrtcCompileProgram(program, 0, None) or ".entry" not in fetch("PTX"):
    sys.exit(" ".join(fetch("ProgramLog").split()) or "nvrtc gave no PTX")
"""


class _Child(NamedTuple):
    output: str
    complaint: str  # why it failed; empty if it did not


@dataclass(frozen=True)
class Trial:
    loader: Path  # the folder that holds the generated package
    root: Path

    def outcomes(self, library: str, major: int | None = None) -> list[Outcome]:
        """Return one outcome for each CUDA major of the library that the toolkit holds."""
        child = self._python(major, _REPORT, "--json", library)
        try:
            start = child.output.index(_START_OF_REPORT)  # a library may print as it loads
            report, _ = json.JSONDecoder().raw_decode(child.output, start)
        except ValueError:
            reason = f"{library} ended the process: {child.complaint or 'exit'}"
            return [Outcome(library, Result.FAILED, major, reason=reason)]
        (row,) = report["libraries"]
        if row["error"]:
            result = Result.NEEDS_DRIVER if row["error_kind"] == "no-driver" else Result.FAILED
            return [Outcome(library, result, major, reason=row["error"])]
        outcomes = [self._judge(library, Path(row["path"]), row["cuda_major"])]
        if major is None:
            for copy in row["other_majors"]:
                if Path(copy["path"]).is_relative_to(self.root):
                    outcomes += self.outcomes(library, copy["cuda_major"])
        return outcomes

    def _judge(self, library: str, path: Path, major: int | None) -> Outcome:
        if not path.is_relative_to(self.root):  # the root confines only the toolkit's own libraries
            reason = f"{library} was loaded from outside the toolkit."
            return Outcome(library, Result.FAILED, major, str(path), reason)
        file = path.relative_to(self.root).as_posix()
        if library != _COMPILER:
            return Outcome(library, Result.LOADS, major, file)
        complaint = self._python(major, _COMPILE).complaint
        if complaint:
            reason = f"{library} loads but cannot compile a kernel: {complaint}"
            return Outcome(library, Result.FAILED, major, file, reason)
        return Outcome(library, Result.COMPILES, major, file)

    def _python(self, major: int | None, code: str, *arguments: str) -> _Child:
        """Run *code* with the loader confined to the toolkit, and pinned to *major* if given."""
        environment = {
            **os.environ,
            "PYTHONPATH": str(self.loader),
            "CTK_LOADER_CUDA_MAJOR": str(major or ""),
            "CTK_LOADER_ROOT": str(self.root),
            "CTK_LOADER_PATH": "",
            "CUDA_PATH": str(self.root),
            "CUDA_HOME": str(self.root),
            "CONDA_PREFIX": "",
        }
        try:
            done = subprocess.run(
                [sys.executable, "-S", "-P", "-c", _PRELUDE + code, *arguments],
                env=environment,
                input="",
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return _Child("", f"no answer in {_TIMEOUT_SECONDS} s")
        if done.returncode < 0:
            return _Child("", f"signal {-done.returncode}")
        if done.returncode:
            last_line = done.stderr.strip().rpartition("\n")[2]
            return _Child(done.stdout, last_line or f"exit code {done.returncode}")
        return _Child(done.stdout, "")
