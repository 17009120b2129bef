"""Try each library in a process of its own, and the artifacts in one more."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..model.artifact import Artifact
from .verdict import ArtifactOutcome, Outcome, Result

_TIMEOUT_SECONDS = 120
# The toolkit comes last in sys.path, so that wheels are found in it but it can replace no module.
_PRELUDE = "import os, sys; sys.path.append(os.environ['CTK_LOADER_ROOT'])\n"
_REPORT = "import runpy; runpy.run_module('ctk_loader', run_name='__main__')"
_START_OF_REPORT = '{\n  "python"'
_COMPILER = "nvrtc"
_RUNTIME_HEADERS = "header:cudart"
_KERNEL = "__global__ void twice(int *n) { *n *= 2; }"
# nvrtc has cuda_runtime.h built in and skips the file's text, so the kernel needs another header.
_KERNEL_WITH_HEADERS = """
#include <cuda_runtime.h>
#include <cuda_fp16.h>
__global__ void twice(__half *n) { *n = __float2half(2 * __half2float(*n)); }
"""
# Its arguments are the kernel and nvrtc's options.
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

kernel, *options = map(os.fsencode, sys.argv[1:])
nvrtc.nvrtcCreateProgram(ctypes.byref(program), kernel, b"k.cu", 0, None, None)
array = (ctypes.c_char_p * len(options))(*options)
if nvrtc.nvrtcCompileProgram(program, len(options), array) or ".entry" not in fetch("PTX"):
    sys.exit(" ".join(fetch("ProgramLog").split()) or "nvrtc gave no PTX")

# nvrtc opens its builtins by bare name, so the system may have supplied another toolkit's.
own = (os.environ["CTK_LOADER_ROOT"], os.path.dirname(os.path.realpath(loaded.abs_path)))
if sys.platform == "linux":
    for line in open("/proc/self/maps", errors="surrogateescape"):
        path = line[line.find("/"):].rstrip()
        is_inside = path.startswith(tuple(folder + "/" for folder in own))
        if "-builtins" in os.path.basename(path) and not is_inside:
            sys.exit(f"it took {path}, from outside the toolkit")
"""


class _EndedError(Exception):
    """The child gave no report."""


class _Child(NamedTuple):
    output: str
    complaint: str  # why it failed; empty if it did not


@dataclass(frozen=True)
class Trial:
    loader: Path  # the folder that holds the generated package
    root: Path

    def outcomes(self, library: str, major: int | None = None) -> list[Outcome]:
        """Return one outcome for each CUDA major of the library that the toolkit holds."""
        try:
            report = self._report(major, library)
        except _EndedError as error:
            return [Outcome(library, Result.FAILED, major, reason=f"{library} {error}")]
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

    def artifact_outcomes(
        self, artifacts: list[Artifact], libraries: list[Outcome]
    ) -> list[ArtifactOutcome]:
        """Return one outcome for each CUDA major of each artifact that the toolkit holds."""
        failures = [ArtifactOutcome(each.kind, each.name, Result.FAILED) for each in artifacts]
        if not failures:
            return []
        try:
            rows = self._report(None, *(each.label for each in failures))["artifacts"]
        except _EndedError as error:
            return [each._replace(reason=f"{each.label} {error}") for each in failures]
        outcomes = []
        for row, failure in zip(rows, failures, strict=True):
            if row["error"]:
                outcomes.append(failure._replace(reason=row["error"]))
                continue
            for copy in (row, *row["other_majors"]):
                outcomes.append(self._judge_artifact(row, copy, libraries))
        return outcomes

    def _judge_artifact(
        self, row: dict[str, Any], copy: dict[str, Any], libraries: list[Outcome]
    ) -> ArtifactOutcome:
        path, major = Path(copy["path"]), copy["cuda_major"]
        # The finders resolve links, and Nix and Bazel make a toolkit of links to elsewhere.
        shown = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        found = ArtifactOutcome(row["kind"], row["name"], Result.FOUND, major, shown.as_posix())
        majors = [each.major for each in libraries if each.result is Result.COMPILES]
        has_compiler = major in majors or (major is None and bool(majors))
        if found.label != _RUNTIME_HEADERS or not has_compiler:
            return found
        complaint = self._python(major, _COMPILE, _KERNEL_WITH_HEADERS, f"-I{path}").complaint
        if complaint:
            reason = f"{found.label} is found, but a kernel that includes it fails: {complaint}"
            return found._replace(result=Result.FAILED, reason=reason)
        return found._replace(result=Result.COMPILES)

    def _report(self, major: int | None, *names: str) -> Any:
        """Return what `python -m ctk_loader --json` says of *names*."""
        child = self._python(major, _REPORT, "--json", *names)
        try:
            start = child.output.index(_START_OF_REPORT)  # a library may print as it loads
            return json.JSONDecoder().raw_decode(child.output, start)[0]
        except ValueError:
            raise _EndedError(f"ended the process: {child.complaint or 'exit'}") from None

    def _judge(self, library: str, path: Path, major: int | None) -> Outcome:
        if not path.is_relative_to(self.root):  # the root does not confine a driver library
            reason = f"{library} was loaded from outside the toolkit."
            return Outcome(library, Result.FAILED, major, str(path), reason)
        file = path.relative_to(self.root).as_posix()
        if library != _COMPILER:
            return Outcome(library, Result.LOADS, major, file)
        complaint = self._python(major, _COMPILE, _KERNEL).complaint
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
