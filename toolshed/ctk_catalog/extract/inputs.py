"""From the paths on a command line to scans, each with the release it belongs to."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import releases
from ..errors import Error
from ..releases import Release
from . import containers, jobs, wheels
from .scan import Scan

_COMPONENT = re.compile(r".*(\.whl|-archive\.(tar\.xz|zip))", re.IGNORECASE | re.DOTALL)
_INSTALLER = re.compile(r"cuda_[0-9].*\.(run|exe)", re.IGNORECASE | re.DOTALL)
_LONG_READ = 2**20


def extract(
    arguments: Sequence[str], release: Release | None = None, windows: bool = False
) -> list[Scan]:
    """Scan every input. One that is missing, damaged or without libraries fails them all."""
    parts = {path: _parts(path) for argument in arguments for path in _expand(argument)}
    paths = list(dict.fromkeys(part for group in parts.values() for part in group))
    named = {releases.in_name(containers.own_name(path)) for path in (*parts, *paths)}
    if release and len(distinct := sorted(filter(None, named))) > 1:
        listed = ", ".join(map(releases.label, distinct))
        raise Error(
            f"--release names one release, but the inputs are named for {listed}.", "Leave it out."
        )
    toolkits = [containers.toolkit(path) for path in paths if path.match("cuda_toolkit-*.whl")]
    contents = dict(zip(paths, _read_all(paths), strict=True))
    scans = []
    for path, group in parts.items():
        found = [_dated(scan, release, path, toolkits) for part in group for scan in contents[part]]
        _check(path, found, windows)
        scans += [scan for scan in found if scan.binaries or scan.skipped]
    if parts and not any(scan.binaries for scan in scans):
        raise _no_library(next(iter(parts)), scans)
    return scans


def _expand(argument: str) -> list[Path]:
    """cmd.exe and PowerShell leave wildcards to the program."""
    if argument and Path(argument).exists():
        return [Path(argument)]
    if matches := sorted(glob.glob(argument.replace("[", "[[]")) or glob.glob(argument)):
        return [Path(match) for match in matches]
    raise Error(
        f"{argument or repr(argument)} {'matches no file' if '*' in argument else 'does not exist'}."
    )


def _parts(path: Path) -> list[Path]:
    """A folder of downloads, or of unpacked releases, stands for each of them."""
    if not path.is_dir():
        return [path]
    with containers.naming(path):
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    downloads = [
        child
        for child in children
        if _COMPONENT.fullmatch(child.name) or _INSTALLER.fullmatch(child.name)
    ]
    folders = [child for child in children if child.is_dir()]
    if folders and all(releases.in_name(folder.name) for folder in folders):
        return [*downloads, *(part for folder in folders for part in _parts(folder))]
    return [*downloads, path]


def _read_all(paths: list[Path]) -> list[list[Scan]]:
    if sum(path.stat().st_size for path in paths if path.is_file()) < _LONG_READ:
        return [containers.read(path) for path in paths]
    return jobs.run([partial(containers.read, path) for path in paths], "Reading")


def _dated(
    scan: Scan, release: Release | None, argument: Path, toolkits: list[wheels.Toolkit]
) -> Scan:
    """--release, else the name of the input or of the folder given for it, else what is inside."""
    pinned = tuple(
        sorted({toolkit.release for toolkit in toolkits if toolkit.has_pinned(scan.source)})
    )
    folders = (
        part
        for part in (Path(scan.path), *Path(scan.path).parents)
        if part.is_relative_to(argument)
    )
    named = (releases.in_name(containers.own_name(folder)) for folder in folders)
    stated = release or releases.in_name(scan.source) or next(filter(None, named), None)
    return replace(scan, releases=(stated,) if stated else scan.releases or pinned)


def _check(path: Path, scans: list[Scan], windows: bool) -> None:
    systems = {binary.system for scan in scans for binary in scan.binaries}
    if windows and "linux" in systems:
        raise Error(
            f"{path} holds Linux libraries, but --windows was given.", "Leave the flag out."
        )
    # Some of a release's components hold only headers or programs.
    if not systems and not _COMPONENT.fullmatch(path.name):
        raise _no_library(path, scans)


def _no_library(path: Path, scans: list[Scan]) -> Error:
    skipped = [f"{member} ({reason})" for scan in scans for member, reason in scan.skipped]
    more = f", and {len(skipped) - 3} more" if len(skipped) > 3 else ""
    hint = (
        f"Skipped: {', '.join(skipped[:3])}{more}."
        if skipped
        else "Is it empty, or the wrong path?"
    )
    return Error(f"{path} holds no toolkit library.", hint)
