"""A gzip .run beside `gzip -t`, and wheels beside `unzip -t`, with peak memory and disk."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from measure import TOOL, cost, in_turns, link, real_libraries

from support.binaries import full_pins
from support.downloads import CACHE, cached, wheel
from support.installers import makeself


def build_installer(folder):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for library in real_libraries():
            link(
                library, Path(scratch, "builds/libcomponent/targets/x86_64-linux/lib", library.name)
            )
        installer = makeself(scratch, folder / "cuda_13.1.1_linux.run", "--complevel", "6")
    with installer.open("rb") as file:
        size = re.search(rb'filesizes="(\d+)"', file.read(2000))[1]
    with (folder / "payload.gz").open("wb") as payload:
        subprocess.run(["tail", "-c", size, installer], stdout=payload, check=True)


def peak_temporary_megabytes(command):
    """Temporary files have no name, so they are found among the open ones."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):
                files = [os.stat(each) for each in Path(f"/proc/{process.pid}/fd").iterdir()]
                peak = max(
                    peak,
                    sum(
                        {each.st_ino: each.st_size for each in files if not each.st_nlink}.values()
                    ),
                )
            time.sleep(0.005)
    return peak / 2**20


def compare(title, inputs, baseline_title, baseline):
    command = [TOOL, "scan", *inputs]
    ours, theirs = in_turns(partial(cost, command), partial(cost, baseline), runs=3)
    print(
        f"{title} ({sum(each.stat().st_size for each in inputs) / 2**30:.1f} GB):"
        f" {ours.seconds:.1f} s"
        f" against {theirs.seconds:.1f} s for {baseline_title}; {ours.megabytes:.0f} MB of memory;"
        f" {peak_temporary_megabytes(command):.0f} MB of temporary disk"
    )


sizes = sorted(library.stat().st_size / 2**20 for library in real_libraries())
print(
    f"{len(sizes)} libraries, {sum(sizes) / 1024:.1f} GB;"
    f" the largest: {sizes[-1]:.0f} and {sizes[-2]:.0f} MB"
)
built = cached("bench-installer", build_installer)
compare(".run", [built / "cuda_13.1.1_linux.run"], "gzip -t", ["gzip", "-t", built / "payload.gz"])
for platform in ("linux-x86_64", "windows-x86_64"):
    wheels = [wheel(pin, platform) for pin in full_pins("13.1.1", platform)]
    compare(
        f"{platform} wheels",
        wheels,
        "unzip -t",
        ["find", *wheels, "-exec", "unzip", "-tq", "{}", ";"],
    )
