"""The usual job, eleven unpacked installers, beside its floor and readelf; `check`; and --help."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import TOOL, UPDATE, cost, in_turns, installers, update_copy

from support.binaries import tree
from support.downloads import CACHE

FLOOR = "import click, jinja2, libcst, elftools.elf.elffile"
ON_ONE_CORE = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), UPDATE]

CACHE.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
    trees = installers(Path(scratch, "extracted"), 11)
    tree(trees[-1], "libcublas/targets/x86_64-linux/lib/libcublas.so.99")
    subprocess.run([TOOL, "init", Path(scratch, "pristine")], check=True, stdout=subprocess.DEVNULL)
    find = ["find", *trees, "-type", "f", "-name", "*.so*"]
    floor, readelf, first, again, first_alone, again_alone, check = in_turns(
        partial(cost, [sys.executable, "-c", FLOOR]),
        partial(cost, [*find, "-exec", "readelf", "-d", "{}", ";"]),
        partial(update_copy, Path(scratch, "pristine"), trees),
        partial(cost, [UPDATE, *trees], Path(scratch, "workspace")),
        partial(update_copy, Path(scratch, "pristine"), trees, ON_ONE_CORE),
        partial(cost, [*ON_ONE_CORE, *trees], Path(scratch, "workspace")),
        partial(cost, [TOOL, "check"], Path(scratch, "pristine")),
        runs=15,
    )
    files = sum(1 for each in trees for _ in each.rglob("*.so*"))
    print(f"the floor, `{FLOOR}`: {floor.seconds:.2f} s")
    print(f"readelf -d on each of {files} files: {readelf.seconds:.2f} s")
    for title, ours in (
        ("with eleven new releases", first),
        ("with nothing new", again),
        ("with eleven new releases, on one core", first_alone),
        ("with nothing new, on one core", again_alone),
    ):
        print(
            f"update-catalog {title}: {ours.seconds:.2f} s, {ours.seconds / floor.seconds:.2f}"
            f" floors, {readelf.seconds / ours.seconds:.1f} times faster than readelf"
        )
    print(f"ctk-catalog check: {check.seconds:.2f} s, {check.seconds / floor.seconds:.2f} floors")

for program in (UPDATE, TOOL):
    (ours,) = in_turns(partial(cost, [program, "--help"]), runs=15)
    print(f"{program.name} --help: {ours.seconds * 1000:.0f} ms")
