"""Find the nvrtc in a toolkit and ask it for its targets. It runs in a child process, never in this one."""

import json
import platform
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .. import releases
from ..errors import Error
from ..extract import containers, decoys, makeself, tar, tree, zipped
from ..extract.member import Member, Skip, Unreadable
from ..extract.window import window
from ..releases import Release
from ..scratch import scratch_folder

_SECONDS = 120
_PROBE = Path(__file__).with_name("probe.py")
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_FILES = {
    "linux": re.compile(r"libnvrtc(-builtins)?\.so[0-9.]*"),
    "windows": re.compile(r"nvrtc(-builtins)?64_[0-9_]+\.dll", re.IGNORECASE),
}


def host() -> str:
    """This machine, as the evidence names platforms."""
    system, machine = platform.system().lower(), platform.machine().lower()
    if system not in _FILES:
        raise Error(
            f"nvrtc does not run on {platform.system()}. Record targets on Linux or Windows."
        )
    return f"{system}-{_MACHINES.get(machine, machine)}"


def targets(path: Path, release: Release) -> tuple[str, ...]:
    """The targets of the nvrtc in *path*, which may also hold those of other hosts or releases."""
    complaints = []
    with scratch_folder("nvrtc") as scratch, containers.naming(path):
        for libraries in _unpack(path, Path(scratch)):
            try:
                return _ask(libraries, release)
            except Unreadable as complaint:
                complaints.append(complaint)
        raise (
            complaints[0]
            if complaints
            else Unreadable(f"holds no nvrtc for this machine ({host()}).")
        )


def _unpack(path: Path, scratch: Path) -> list[list[Path]]:
    """A copy of each nvrtc, preceded by the builtins library from its folder."""
    wanted = _FILES[host().partition("-")[0]]
    numbers: dict[str, int] = {}
    copies: dict[str, list[Path]] = defaultdict(list)
    for member in _members(path):
        folder, _, name = member.path.rpartition("/")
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


def _members(path: Path) -> Iterator[Member]:
    if path.is_dir():
        yield from tree.members(path)
        return
    with path.open("rb") as file:
        size, suffix = path.stat().st_size, path.suffix.lower()
        if suffix in (".whl", ".zip"):
            with zipped.opened(file) as archive:
                yield from zipped.members(archive)
        elif suffix == ".run":
            yield from makeself.members(file, size, lambda count: None)
        elif suffix in (".tar", ".xz", ".gz"):
            yield from tar.members(window(file, 0, size, lambda count: None))
        else:
            raise Unreadable(
                "is not a folder, wheel, redist archive or .run installer.", "Unpack it first."
            )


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
        raise Unreadable(f"has an nvrtc that does not work on this machine ({host()}): {cause}.")
    described = json.loads(answer)
    if (version := tuple(described["version"])) != release[:2]:
        raise Unreadable(
            f"has the nvrtc of CUDA {releases.label(version)}, not of {releases.label(release)}."
        )
    return tuple(described["targets"])
