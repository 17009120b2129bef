"""Copies of cuda-pathfinder, and what they hold when they are imported."""

import json
import shutil
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

from .binaries import real_dll
from .downloads import remembered, unpacked

PACKAGE = "cuda_pathfinder/cuda/pathfinder"


def checkout(version, root):
    """Lay a release out as in cuda-python's repository, and return its catalog."""
    shutil.copytree(unpacked(f"cuda-pathfinder=={version}"), root / "cuda_pathfinder")
    return root / PACKAGE / "_dynamic_libs/descriptor_catalog.py"


def imported(folder):
    """Return the values by kind, name and field, of the package that *folder* holds."""
    script = Path(__file__).with_name("peer_values.py")
    command = [sys.executable, "-B", "-P", script]
    sources = [path.read_bytes() for path in (script, *sorted(Path(folder).rglob("*.py")))]
    lines = remembered(sources, lambda: subprocess.check_output(command, cwd=folder))
    values = defaultdict(list)
    for kind, name, field, more in map(json.loads, lines.splitlines()):
        values[kind, name, field] += more
    return dict(values)


def sound_values(root):
    """Return the values of an edited checkout, which must import and stay formatted."""
    flags = ["--isolated", "--no-cache", "--line-length=120", "--exclude=_version.py", "--diff"]
    subprocess.run([sys.executable, "-m", "ruff", "format", *flags, root / PACKAGE], check=True)
    return imported(root / "cuda_pathfinder")


def built_wheel(folder, project, *paths, platform="win_amd64"):
    """Return a wheel with a real DLL at each path that names one, and some text at the others."""
    path = folder / f"{project}-1.0-py3-none-{platform}.whl"
    dll = bytearray(real_dll())
    if platform == "win_arm64":
        machine = int.from_bytes(dll[60:64], "little") + 4
        dll[machine : machine + 2] = b"\x64\xaa"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{project}-1.0.dist-info/METADATA", f"Name: {project}\nVersion: 1.0\n")
        for member in paths:
            archive.writestr(member, dll if member.endswith(".dll") else "text")
    return path
