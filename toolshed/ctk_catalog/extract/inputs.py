"""From the paths on a command line to scans, each with the release that it belongs to."""

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..errors import Error
from ..model.platform import System
from ..model.release import Release
from ..model.scan import Scan
from . import jobs, wheels
from .containers.folder import own_name
from .faults import naming
from .scan import read, read_toolkit

_COMPONENT = re.compile(r".*(\.whl|-archive\.(tar\.xz|zip))", re.IGNORECASE | re.DOTALL)
_INSTALLER = re.compile(r"cuda_[0-9].*\.(run|exe)", re.IGNORECASE | re.DOTALL)
_LONG_READ = 2**20
_MOST_SKIPPED_NAMED = 3


def extract(
    arguments: Sequence[str], release: Release | None = None, windows: bool = False
) -> list[Scan]:
    """Scan every input. One that is missing, damaged or without libraries fails them all."""
    parts_of: dict[Path, list[Path]] = {}
    all_parts: list[Path] = []
    for argument in arguments:
        for path in _expand(argument):
            parts_of[path] = _parts(path)
            all_parts += parts_of[path]
    all_parts = list(dict.fromkeys(all_parts))
    if release:
        _refuse_several_releases([*parts_of, *all_parts])
    toolkits = [read_toolkit(part) for part in all_parts if part.match("cuda_toolkit-*.whl")]
    contents = dict(zip(all_parts, _read_all(all_parts), strict=True))
    scans = []
    for path, parts in parts_of.items():
        found = []
        for part in parts:
            found += [_dated(scan, release, path, toolkits) for scan in contents[part]]
        _check(path, found, windows)
        scans += [scan for scan in found if scan.binaries or scan.skipped]
    if parts_of and not any(scan.binaries for scan in scans):
        raise _no_library(next(iter(parts_of)), scans)
    return scans


def _expand(argument: str) -> list[Path]:
    """Expand wildcards, which cmd.exe and PowerShell leave to the program."""
    if argument and Path(argument).exists():
        return [Path(argument)]
    matches = glob.glob(argument.replace("[", "[[]")) or glob.glob(argument)
    if not matches:
        cause = "matches no file" if "*" in argument else "does not exist"
        raise Error(f"{argument or repr(argument)} {cause}.")
    return [Path(match) for match in sorted(matches)]


def _parts(path: Path) -> list[Path]:
    """Return what to read for an argument: a folder of downloads or releases stands for each."""
    if not path.is_dir():
        return [path]
    with naming(path):
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    parts = []
    for child in children:
        if _COMPONENT.fullmatch(child.name) or _INSTALLER.fullmatch(child.name):
            parts.append(child)
    folders = [child for child in children if child.is_dir()]
    if folders and all(Release.in_name(folder.name) for folder in folders):
        for folder in folders:
            parts += _parts(folder)
    else:
        parts.append(path)
    return parts


def _refuse_several_releases(paths: Iterable[Path]) -> None:
    named = {Release.in_name(own_name(path)) for path in paths}
    releases = sorted(filter(None, named))
    if len(releases) > 1:
        listed = ", ".join(map(str, releases))
        cause = f"--release names one release, but the inputs are named for {listed}."
        raise Error(cause, "Leave it out.")


def _read_all(paths: list[Path]) -> list[list[Scan]]:
    if sum(path.stat().st_size for path in paths if path.is_file()) < _LONG_READ:
        return [read(path) for path in paths]
    return jobs.run([partial(read, path) for path in paths], "Reading")


def _dated(
    scan: Scan, release: Release | None, argument: Path, toolkits: list[wheels.Toolkit]
) -> Scan:
    """Go by --release, else by the name of the input or its folder, else by what is inside."""
    stated = release or Release.in_name(scan.source)
    for folder in (Path(scan.path), *Path(scan.path).parents):
        if stated is None and folder.is_relative_to(argument):
            stated = Release.in_name(own_name(folder))
    if stated:
        return replace(scan, releases=(stated,))
    return replace(scan, releases=scan.releases or wheels.releases_that_pin(scan.source, toolkits))


def _check(path: Path, scans: list[Scan], windows: bool) -> None:
    systems: set[System] = set()
    for scan in scans:
        systems.update(binary.system for binary in scan.binaries)
    if windows and System.LINUX in systems:
        cause = f"{path} holds Linux libraries, but --windows was given."
        raise Error(cause, "Leave the flag out.")
    # Some of a release's components hold only headers or programs.
    if not systems and not _COMPONENT.fullmatch(path.name):
        raise _no_library(path, scans)


def _no_library(path: Path, scans: list[Scan]) -> Error:
    skipped = []
    for scan in scans:
        skipped += [f"{each.path} ({each.reason})" for each in scan.skipped]
    hint = "Is it empty, or the wrong path?"
    if skipped:
        rest = len(skipped) - _MOST_SKIPPED_NAMED
        more = f", and {rest} more" if rest > 0 else ""
        hint = f"Skipped: {', '.join(skipped[:_MOST_SKIPPED_NAMED])}{more}."
    return Error(f"{path} holds no toolkit library.", hint)
