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
MOST_MILLISECONDS_OVER_BARE = 2
MOST_OF_THE_PEERS_TIME = 1 / 8
LOAD = "from {} import load_nvidia_dynamic_lib as load; path = load('cudart').abs_path"
TIMED = (
    "import sys, time; start = time.perf_counter(); {}; print(time.perf_counter() - start, path)"
)


class Case(NamedTuple):
    label: str
    program: str
    has_driver: bool = False


PEER = Case("cuda-pathfinder 1.10.2", LOAD.format("cuda.pathfinder"))
BARE = Case("ctypes, given the path", "import ctypes; path = sys.argv[1]; ctypes.CDLL(path)")
OURS = Case("ctk-loader", LOAD.format("ctk_loader"))
CASES = (
    PEER,
    BARE,
    OURS,
    Case("ctk-loader, and import ctypes", f"import ctypes; {OURS.program}"),
    # With a driver, an unpinned load also looks for a copy of an older major.
    Case("ctk-loader, with a driver", OURS.program, has_driver=True),
)


class Environment:
    """A Python that has both loaders and the cudart wheel, byte-compiled as pip would leave it."""

    def __init__(self, folder: Path) -> None:
        venv.create(folder, symlinks=True)
        (site_packages,) = folder.glob("lib/*/site-packages")
        for pin in ("cuda-pathfinder==1.10.2", "nvidia-cuda-runtime==13.1.80"):
            shutil.copytree(downloads.unpacked(pin), site_packages, dirs_exist_ok=True)
        shutil.copytree(downloads.REPO / "generated/ctk_loader", site_packages / "ctk_loader")
        compileall.compile_dir(site_packages, quiet=1, force=True)
        self.python = folder / "bin/python"
        self.cudart = site_packages / "nvidia/cu13/lib/libcudart.so.13"
        # No major competes, so the driver is never opened, and any library can stand for it.
        self.driver_folder = folder / "driver"
        self.driver_folder.mkdir()
        shutil.copy(self.cudart, self.driver_folder / "libcuda.so.1")

    def milliseconds(self, case: Case) -> float:
        variables = dict(os.environ)
        if case.has_driver:
            variables["LD_LIBRARY_PATH"] = str(self.driver_folder)
        command = [self.python, "-I", "-c", TIMED.format(case.program), self.cudart]
        output = subprocess.check_output(command, env=variables, text=True)
        seconds, _, path = output.rstrip("\n").partition(" ")
        if Path(path) != self.cudart:
            sys.exit(f"{path} was loaded, not {self.cudart}. Unset the CTK_LOADER variables.")
        return float(seconds) * 1000


def main() -> None:
    samples: dict[Case, list[float]] = {case: [] for case in CASES}
    with tempfile.TemporaryDirectory() as scratch:
        environment = Environment(Path(scratch))
        for _ in range(RUNS):
            for case in CASES:  # taking turns spreads the machine's noise over all of them
                samples[case].append(environment.milliseconds(case))
    medians = {case: statistics.median(times) for case, times in samples.items()}
    print(f"Import and first load of cudart; median and best of {RUNS} fresh processes")
    for case, median in medians.items():
        print(f"  {case.label:32}{median:7.1f} ms{min(samples[case]):7.1f} ms")
    # The machine's speed drifts, so each run is compared with its neighbour in the same round.
    over_bare = statistics.median(map(operator.sub, samples[OURS], samples[BARE]))
    of_peer = statistics.median(map(operator.truediv, samples[OURS], samples[PEER]))
    print(f"  {over_bare:.1f} ms over bare ctypes; the target is {MOST_MILLISECONDS_OVER_BARE}")
    print(f"  {of_peer:.3f} of the peer's time; the target is {MOST_OF_THE_PEERS_TIME}")


if __name__ == "__main__":
    main()
