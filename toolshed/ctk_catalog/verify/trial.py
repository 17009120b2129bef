"""Try one library in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

_TIMEOUT_SECONDS = 120
# The toolkit comes last in sys.path, so that wheels are found in it but it can replace no module.
_PRELUDE = "import os, sys; sys.path.append(os.environ['CTK_LOADER_ROOT'])\n"
_REPORT = "import runpy; runpy.run_module('ctk_loader', run_name='__main__')"
_COMPILER = "nvrtc"
_COMPILE = """
import ctypes
from ctk_loader import load_nvidia_dynamic_lib
loaded = load_nvidia_dynamic_lib("nvrtc")
nvrtc, program = ctypes.CDLL(loaded.abs_path, handle=loaded._handle_uint), ctypes.c_void_p()
def fetch(what):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode(errors="replace")
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void twice(int *n) { *n *= 2; }", b"k.cu", 0, None, None)
if nvrtc.nvrtcCompileProgram(program, 0, None) or ".entry" not in fetch("PTX"):
    sys.exit(" ".join(fetch("ProgramLog").split()) or "nvrtc gave no PTX")
"""


Result = Literal["loads", "compiles", "needs the driver", "FAILED"]


class Outcome(NamedTuple):
    library: str
    result: Result
    major: int | None = None
    path: str = ""  # below the toolkit
    reason: str = ""


@dataclass(frozen=True)
class Trial:
    loader: Path
    root: Path

    def outcomes(self, library: str, major: int | None = None) -> list[Outcome]:
        """One for each CUDA major of the library that the toolkit holds."""
        output, complaint = self._python(major, _REPORT, "--json", library)
        try:
            # A library may print as it loads.
            (row,) = json.JSONDecoder().raw_decode(output, output.index('{\n  "python"'))[0][
                "libraries"
            ]
        except ValueError:
            return [
                Outcome(
                    library,
                    "FAILED",
                    major,
                    reason=f"{library} ended the process: {complaint or 'exit'}",
                )
            ]
        if error := row["error"]:
            result: Result = "needs the driver" if _lacks_only_the_driver(error) else "FAILED"
            return [Outcome(library, result, major, reason=error)]
        outcomes = [self._judge(library, Path(row["path"]), row["cuda_major"])]
        for copy in row["other_majors"]:
            if major is None and Path(copy["path"]).is_relative_to(self.root):
                outcomes += self.outcomes(library, copy["cuda_major"])
        return outcomes

    def _judge(self, library: str, path: Path, major: int | None) -> Outcome:
        if not path.is_relative_to(self.root):  # the root confines only the toolkit's own libraries
            return Outcome(
                library,
                "FAILED",
                major,
                str(path),
                f"{library} was loaded from outside the toolkit.",
            )
        file = path.relative_to(self.root).as_posix()
        if library != _COMPILER:
            return Outcome(library, "loads", major, file)
        if complaint := self._python(major, _COMPILE)[1]:
            return Outcome(
                library,
                "FAILED",
                major,
                file,
                f"{library} loads but cannot compile a kernel: {complaint}",
            )
        return Outcome(library, "compiles", major, file)

    def _python(self, major: int | None, code: str, *arguments: str) -> tuple[str, str]:
        """What the child printed, and why it failed if it did."""
        env = {
            **os.environ,
            "PYTHONPATH": str(self.loader),
            "CTK_LOADER_CUDA_MAJOR": str(major or ""),
        }
        env |= dict.fromkeys(("CTK_LOADER_ROOT", "CUDA_PATH", "CUDA_HOME"), str(self.root)) | {
            "CONDA_PREFIX": ""
        }
        command = [sys.executable, "-S", "-P", "-c", _PRELUDE + code, *arguments]
        try:
            done = subprocess.run(
                command,
                env=env,
                input="",
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "", f"no answer in {_TIMEOUT_SECONDS} s"
        if done.returncode < 0:
            return "", f"signal {-done.returncode}"
        last_words = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        return done.stdout, last_words if done.returncode else ""


def _lacks_only_the_driver(error: str) -> bool:
    missing = [line.strip() for line in error.split("\n") if " was not found" in line]
    return bool(missing) and all(line.startswith("The NVIDIA driver's") for line in missing)
