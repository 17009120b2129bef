"""Archives beside isal alone on the same bytes, with peak memory and disk; the cost of symbols."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from measure import TOOL, cost, in_turns, installers, link, real_libraries

from support.binaries import full_pins
from support.downloads import CACHE, cached, wheel
from support.installers import makeself

ISAL = [sys.executable, Path(__file__).with_name("isal_alone.py")]
SCAN = """\
import sys
from ctk_catalog.extract.inputs import extract
scans = extract(sys.argv[2:], symbols=sys.argv[1] != "none")
if sys.argv[1] == "decoded":
    print(sum(len(names) for scan in scans for names in scan.symbols.values()))
"""


def build_installer(folder):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        lib = Path(scratch, "builds/libcomponent/targets/x86_64-linux/lib")
        for library in real_libraries():
            link(library, lib / library.name)
        installer = makeself(scratch, folder / "cuda_13.1.1_linux.run", "--complevel", "6")
    with installer.open("rb") as file:
        size = re.search(rb'filesizes="(\d+)"', file.read(2000))[1]
    with (folder / "payload.gz").open("wb") as payload:
        subprocess.run(["tail", "-c", size, installer], stdout=payload, check=True)


def nameless_bytes(pid):
    """Temporary files have no name, so they are found among the open ones."""
    sizes = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        status = os.stat(descriptor)
        if not status.st_nlink:
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def peak_temporary_megabytes(command):
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):
                peak = max(peak, nameless_bytes(process.pid))
            time.sleep(0.005)
    return peak / 2**20


def compare(title, inputs, baseline):
    command = [TOOL, "scan", *inputs]
    ours, theirs = in_turns(partial(cost, command), partial(cost, baseline), runs=7)
    gigabytes = sum(each.stat().st_size for each in inputs) / 2**30
    print(
        f"{title} ({gigabytes:.1f} GB): {ours.seconds:.2f} s against {theirs.seconds:.2f} s for"
        f" isal alone, {ours.seconds / theirs.seconds:.2f} times;"
        f" {ours.megabytes:.0f} MB of memory;"
        f" {peak_temporary_megabytes(command):.0f} MB of temporary disk"
    )


def compare_symbols():
    """Every file is opened and read, hard link or not."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        trees = installers(Path(scratch), 11)
        modes = ("none", "read", "decoded")
        jobs = [partial(cost, [sys.executable, "-c", SCAN, mode, *trees]) for mode in modes]
        costs = in_turns(*jobs, runs=15)
    for mode, each in zip(modes, costs, strict=True):
        print(
            f"eleven unpacked installers, symbols {mode}: {each.seconds:.3f} s,"
            f" {each.seconds / costs[0].seconds:.2f} times; {each.megabytes:.0f} MB of memory"
        )


built = cached("bench-installer", build_installer)
compare(".run", [built / "cuda_13.1.1_linux.run"], [*ISAL, built / "payload.gz"])
for platform in ("linux-x86_64", "windows-x86_64"):
    wheels = [wheel(pin, platform) for pin in full_pins("13.1.1", platform)]
    compare(f"{platform} wheels", wheels, [*ISAL, *wheels])
compare_symbols()
