"""Import and first load of cudart in a fresh process, beside cuda-pathfinder and bare ctypes."""

import compileall
import operator
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import NamedTuple

from support import downloads

RUNS = 100
# The program imports ctypes too, as any does that calls the library.
LOAD = "import ctypes, {0}; path = {0}.load_nvidia_dynamic_lib('cudart').abs_path"
TIMED = (
    "import sys, time; start = time.perf_counter(); {}; print(time.perf_counter() - start, path)"
)
PROGRAMS = {
    "cuda-pathfinder 1.10.2": LOAD.format("cuda.pathfinder"),
    "ctypes, given the path": "import ctypes; path = sys.argv[1]; ctypes.CDLL(path)",
    "ctk-loader": LOAD.format("ctk_loader"),
}
PEER, _, OURS = PROGRAMS


class Setting(NamedTuple):
    label: str
    target: float | None  # the most that we may take of the peer's time
    has_wheel: bool
    has_driver: bool = False


SETTINGS = (
    Setting("from a wheel", 1 / 8, has_wheel=True),
    Setting("from the linker's path", 0.15, has_wheel=False),
    # With a driver, an unpinned load also looks for a copy of an older major.
    Setting("from a wheel, with a driver", None, has_wheel=True, has_driver=True),
)


class Environment:
    """A Python that has both loaders and cudart, byte-compiled as pip would leave it."""

    def __init__(self, folder: Path, setting: Setting) -> None:
        venv.create(folder, symlinks=True)
        (site_packages,) = folder.glob("lib/*/site-packages")
        wheel = downloads.unpacked("nvidia-cuda-runtime==13.1.80")
        peer = downloads.unpacked("cuda-pathfinder==1.10.2")
        shutil.copytree(peer, site_packages, dirs_exist_ok=True)
        shutil.copytree(downloads.REPO / "generated/ctk_loader", site_packages / "ctk_loader")
        compileall.compile_dir(site_packages, quiet=1, force=True)
        self.python = folder / "bin/python"
        self.variables = dict(os.environ)
        on_the_path = folder / "system"
        on_the_path.mkdir()
        cudart = "nvidia/cu13/lib/libcudart.so.13"
        if setting.has_wheel:
            self.cudart = shutil.copytree(wheel, site_packages, dirs_exist_ok=True) / cudart
        else:
            self.cudart = Path(shutil.copy(wheel / cudart, on_the_path))
        if setting.has_driver:  # it is never opened, so any library can stand for it
            shutil.copy(self.cudart, on_the_path / "libcuda.so.1")
        if any(on_the_path.iterdir()):
            self.variables["LD_LIBRARY_PATH"] = str(on_the_path)

    def milliseconds(self, program: str) -> float:
        command = [self.python, "-I", "-c", TIMED.format(program), self.cudart]
        output = subprocess.check_output(command, env=self.variables, text=True)
        seconds, _, path = output.rstrip("\n").partition(" ")
        if Path(path) != self.cudart:
            sys.exit(f"{path} was loaded, not {self.cudart}. Unset the CTK_LOADER variables.")
        return float(seconds) * 1000


def measure(setting: Setting) -> None:
    samples: dict[str, list[float]] = {label: [] for label in PROGRAMS}
    with tempfile.TemporaryDirectory() as scratch:
        environment = Environment(Path(scratch), setting)
        for _ in range(RUNS):
            for label, program in PROGRAMS.items():  # this spreads the machine's noise over all
                samples[label].append(environment.milliseconds(program))
    print(f"Import and first load of cudart {setting.label}; median and best of {RUNS} processes")
    for label, times in samples.items():
        print(f"  {label:32}{statistics.median(times):7.1f} ms{min(times):7.1f} ms")
    # The machine's speed drifts, so each run is compared with its neighbour in the same round.
    of_peer = statistics.median(map(operator.truediv, samples[OURS], samples[PEER]))
    target = f"; the target is {setting.target}" if setting.target else ""
    print(f"  {of_peer:.3f} of the peer's time{target}")


if __name__ == "__main__":
    for each in SETTINGS:
        measure(each)
