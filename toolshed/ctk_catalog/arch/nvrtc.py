"""Find the nvrtc in a toolkit and ask it for its targets. It runs in a child process, never in this one."""

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from ..extract import containers, decoys
from ..extract.faults import Skip, Unreadable, naming
from ..extract.scratch import scratch_folder
from ..model.platform import Platform, System
from ..model.release import Prefix, Release

_SECONDS = 120
_PROBE = Path(__file__).with_name("probe.py")
_FILES = {
    System.LINUX: re.compile(r"libnvrtc(-builtins)?\.so[0-9.]*"),
    System.WINDOWS: re.compile(r"nvrtc(-builtins)?64_[0-9_]+\.dll", re.IGNORECASE),
}


def targets(path: Path, release: Release) -> tuple[str, ...]:
    """The targets of the nvrtc in *path*, which may also hold those of other hosts or releases."""
    complaints = []
    with scratch_folder("nvrtc") as scratch, naming(path):
        for libraries in _unpack(path, Path(scratch)):
            try:
                return _ask(libraries, release)
            except Unreadable as complaint:
                complaints.append(complaint)
        raise (
            complaints[0]
            if complaints
            else Unreadable(f"holds no nvrtc for this machine ({Platform.host()}).")
        )


def _unpack(path: Path, scratch: Path) -> list[list[Path]]:
    """A copy of each nvrtc, preceded by the builtins library from its folder."""
    wanted = _FILES[Platform.host().system]
    numbers: dict[str, int] = {}
    copies: dict[str, list[Path]] = defaultdict(list)
    if not path.is_dir() and containers.recognise(path).lists_names_only:
        cause = "is not a folder, wheel, redist archive or .run installer."
        raise Unreadable(cause, "Unpack it first.")
    for member in containers.members(path):
        folder, name = member.folder, member.name
        if member.open and wanted.fullmatch(name) and not decoys.find(f"{folder}/"):
            copy = scratch / str(numbers.setdefault(folder, len(numbers))) / name
            copy.parent.mkdir(exist_ok=True)
            try:
                with member.open() as source, copy.open("wb") as destination:
                    shutil.copyfileobj(source, destination)
            except Skip:
                continue
            copies[folder].append(copy)
    return [
        [*filter(_is_builtins, files), file]
        for files in copies.values()
        for file in files
        if not _is_builtins(file)
    ]


def _is_builtins(file: Path) -> bool:
    return "-builtins" in file.name.lower()


def _ask(libraries: list[Path], release: Release) -> tuple[str, ...]:
    command = [sys.executable, "-I", str(_PROBE), *map(str, libraries)]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise Unreadable(f"has an nvrtc that gave no answer in {_SECONDS} seconds.") from error
    # The toolkit's code may print too, so the answer is the last line.
    answer = child.stdout.rstrip().rpartition("\n")[2]
    if child.returncode or not answer.startswith("{"):
        cause = (
            child.stderr.strip().rpartition("\n")[2] or f"it ended with status {child.returncode}"
        )
        cause = cause.replace(str(libraries[-1].parent), "").lstrip("/\\")
        raise Unreadable(
            f"has an nvrtc that does not work on this machine ({Platform.host()}): {cause}."
        )
    described = json.loads(answer)
    if (version := Prefix(tuple(described["version"]))) != release.series:
        raise Unreadable(f"has the nvrtc of CUDA {version}, not of {release}.")
    return tuple(described["targets"])
