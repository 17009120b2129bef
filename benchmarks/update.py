"""The usual job, eleven unpacked installers, beside one `readelf -d` for each file; and --help."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from measure import TOOL, UPDATE, cost, in_turns, installers, update_copy

from support.binaries import tree
from support.downloads import CACHE

CACHE.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
    trees = installers(Path(scratch, "extracted"), 11)
    tree(trees[-1], "libcublas/targets/x86_64-linux/lib/libcublas.so.99")
    subprocess.run([TOOL, "init", Path(scratch, "pristine")], check=True, stdout=subprocess.DEVNULL)
    baseline, first, again = in_turns(
        partial(
            cost,
            ["find", *trees, "-type", "f", "-name", "*.so*", "-exec", "readelf", "-d", "{}", ";"],
        ),
        partial(update_copy, Path(scratch, "pristine"), trees),
        partial(cost, [UPDATE, *trees], Path(scratch, "workspace")),
        runs=9,
    )
    files = sum(1 for each in trees for _ in each.rglob("*.so*"))
    print(f"readelf -d on each of {files} files: {baseline.seconds:.2f} s")
    for title, ours in (
        ("with a new name and eleven new releases", first),
        ("with nothing new", again),
    ):
        print(
            f"update-catalog {title}: {ours.seconds:.2f} s,"
            f" {baseline.seconds / ours.seconds:.1f} times faster"
        )

for program in (UPDATE, TOOL):
    (ours,) = in_turns(partial(cost, [program, "--help"]), runs=15)
    print(f"{program.name} --help: {ours.seconds * 1000:.0f} ms")
