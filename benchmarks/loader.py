"""Import plus first load of cudart in a fresh process: ctk-loader beside cuda-pathfinder and bare ctypes."""

import compileall
import shutil
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from support import downloads

RUNS = 40
TARGET = 0.25
PEER = "cuda-pathfinder 1.10.2"
PROGRAMS = {
    PEER: "from cuda.pathfinder import load_nvidia_dynamic_lib as load; path = load('cudart').abs_path",
    "ctk-loader": "from ctk_loader import load_nvidia_dynamic_lib as load; path = load('cudart').abs_path",
    "ctypes, given the path": "import ctypes; path = sys.argv[1]; ctypes.CDLL(path)",
}
TIMED = (
    "import sys, time; start = time.perf_counter(); {}; print(time.perf_counter() - start, path)"
)


def environment(folder: Path) -> tuple[Path, Path]:
    """A Python that has both loaders and the cudart wheel, byte-compiled as pip would; and that cudart."""
    venv.create(folder, symlinks=True)
    (site_packages,) = folder.glob("lib/*/site-packages")
    for pin in ("cuda-pathfinder==1.10.2", "nvidia-cuda-runtime==13.1.80"):
        shutil.copytree(downloads.unpacked(pin), site_packages, dirs_exist_ok=True)
    shutil.copytree(downloads.REPO / "generated/ctk_loader", site_packages / "ctk_loader")
    compileall.compile_dir(site_packages, quiet=1, force=True)
    return folder / "bin/python", site_packages / "nvidia/cu13/lib/libcudart.so.13"


def milliseconds(python: Path, program: str, cudart: Path) -> float:
    output = subprocess.check_output([python, "-I", "-c", TIMED.format(program), cudart], text=True)
    seconds, _, path = output.rstrip("\n").partition(" ")
    if Path(path) != cudart:
        sys.exit(f"{path} was loaded, not {cudart}. Unset CTK_LOADER_ROOT.")
    return float(seconds) * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        python, cudart = environment(Path(scratch))
        # Taking turns spreads the machine's noise over all three.
        rounds = [
            [milliseconds(python, program, cudart) for program in PROGRAMS.values()]
            for _ in range(RUNS)
        ]
    times = dict(zip(PROGRAMS, zip(*rounds, strict=True), strict=True))
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    print(
        f"Import and first load of cudart, after interpreter start; median and best of {RUNS} fresh processes"
    )
    for name, median in medians.items():
        print(f"  {name:24}{median:7.1f} ms{min(times[name]):7.1f} ms")
    print(
        f"  ctk-loader takes {medians['ctk-loader'] / medians[PEER]:.2f} of the peer's time; the target is {TARGET}"
    )


if __name__ == "__main__":
    main()
