"""Time whole processes, side by side."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from support.binaries import full_pins
from support.downloads import REPO, unpacked

UPDATE = Path(sys.executable).with_name("update-catalog")
TOOL = Path(sys.executable).with_name("ctk-catalog")
# A child's peak memory starts from its parent's, so a parent as small as can be does the measuring.
_LAUNCH = """\
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""

# pip does this for an installed copy. An editable one may otherwise compile on every run.
compileall.compile_dir(REPO / "toolshed", quiet=1)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(command, cwd=None):
    launch = [sys.executable, "-IS", "-c", _LAUNCH, *map(str, command)]
    result = subprocess.run(
        launch, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if result.returncode:
        sys.exit(result.stderr)
    return Cost(*map(float, result.stderr.split()[-2:]))


def in_turns(*jobs, runs):
    """Return each job's median time and highest peak memory.

    Taking turns spreads the machine's noise, and the first turn warms the caches.
    """
    rounds = [[job() for job in jobs] for _ in range(runs + 1)]
    return [
        Cost(
            statistics.median(each.seconds for each in samples[1:]),
            max(each.megabytes for each in samples),
        )
        for samples in zip(*rounds, strict=True)
    ]


def update_copy(pristine, inputs, program=(UPDATE,)):
    """One update of a fresh copy of a workspace; the copy is left beside it."""
    workspace = pristine.with_name("workspace")
    shutil.rmtree(workspace, ignore_errors=True)
    shutil.copytree(pristine, workspace)
    return cost([*program, *inputs], workspace)


def real_libraries():
    """Those in the lib folders of the 13.1.1 wheels."""
    return sorted(
        path for pin in full_pins("13.1.1") for path in unpacked(pin).rglob("lib/lib*.so*")
    )


def link(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    os.link(source, path)


def installers(folder, count):
    """Lay out unpacked installers: the toolkit's libraries, and 230 more under Nsight."""
    libraries = real_libraries()
    for index in range(count):
        root = folder / f"13.{90 + index // 10 % 10}.{index % 10}_900.{index // 100:02}"
        for library in libraries:
            link(library, root / "libcomponent/targets/x86_64-linux/lib" / library.name)
        for number in range(230):
            library = libraries[number % len(libraries)]
            link(library, root / f"nsight_compute/target/{number // len(libraries)}" / library.name)
    return sorted(folder.iterdir())
