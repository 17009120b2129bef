"""Ask git for the two sides of the files that a merge left in conflict."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

_OURS_AND_THEIRS = (b"2", b"3")


def sides(folder: Path) -> dict[str, list[bytes]]:
    """Return the contents of each such file in *folder* by its name, or none outside a merge."""
    if not (folder.is_dir() and shutil.which("git")):
        return {}
    found = defaultdict(list)
    for entry in filter(None, _git(folder, "ls-files", "--unmerged", "-z").split(b"\0")):
        heading, _, name = entry.partition(b"\t")
        _, blob, stage = heading.split()
        if stage in _OURS_AND_THEIRS:
            found[os.fsdecode(name)].append(_git(folder, "cat-file", "blob", blob.decode()))
    return found


def _git(folder: Path, *arguments: str) -> bytes:
    # Outside a repository it fails and prints nothing, which is the right answer.
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False).stdout
