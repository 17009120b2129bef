"""Put the targets that each release's own nvrtc reports into the evidence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..errors import Error
from ..extract import jobs, pip, pypi
from ..extract.containers.folder import own_name
from ..model.evidence import Record
from ..model.platform import Platform
from ..model.release import Prefix, Release, matching
from ..workspace import Workspace, disk, evidence_files
from ..workspace.lock import locked
from . import nvrtc

_NVRTC_PROJECT = re.compile(r"nvidia-cuda-nvrtc(-cu[0-9]+)?")

Targets = Mapping[Release, tuple[str, ...]]


def ask(
    workspace: Workspace, wanted: Sequence[str], source: Path | None
) -> tuple[Targets, list[str]]:
    """The targets of the wanted releases, else of those that lack them; and a warning for each one left out."""
    known = workspace.evidence.releases()
    named = sorted({release for text in wanted for release in _meant(text, known)})
    if source:
        release = _release_of(source, named)
        return {release: nvrtc.targets(source, release)}, []
    chosen = named or [release for release in known if not workspace.evidence.targets(release)]
    results = dict(
        zip(
            chosen,
            jobs.run([partial(_from_wheel, each) for each in chosen], "Asking nvrtc"),
            strict=True,
        )
    )
    found = {release: result for release, result in results.items() if isinstance(result, tuple)}
    failures = [result for result in results.values() if isinstance(result, str)]
    # A pre-release has no wheel, and must not keep the published releases from being recorded.
    if failures and (named or not found):
        raise Error(failures[0])
    return found, failures


def save(workspace: Workspace, found: Targets, write: bool) -> list[disk.Change]:
    """Each file is read again under the lock, so that what another run has added to it meanwhile stays."""
    with locked(workspace.path.parent):
        changes = disk.compare(dict(_updated(workspace, *item) for item in found.items()))
        if write:
            disk.write(changes)
    return changes


def _meant(text: str, known: Sequence[Release]) -> list[Release]:
    """A release need not be recorded yet: asked before its bump, its targets are in that bump's report."""
    if text.lower() == pypi.LATEST:
        return [pypi.toolkit(None).release]
    release = Prefix.parse(text).release
    return [release] if release else matching(text, known)


def _release_of(source: Path, named: Sequence[Release]) -> Release:
    if not named and (release := Release.in_name(own_name(source))):
        return release
    if len(named) != 1:
        raise Error(
            f"Name the one release that {source} belongs to, like `arch record 13.1.1 --from ...`."
        )
    return named[0]


def _from_wheel(release: Release, advance: jobs.Advance) -> tuple[str, ...] | str:
    """The targets, or why there is no wheel to ask."""
    host = Platform.host()
    fix = f"Pass the toolkit itself: `ctk-catalog arch record {release} --from INPUT`."
    try:
        pins = pypi.toolkit(release).pins.get(host, [])
    except Error as error:
        return f"{error.args[0].rstrip('.')}. {fix}"
    pin = next((pin for pin in pins if _NVRTC_PROJECT.fullmatch(pin.project)), None)
    if pin is None:
        return f"CUDA {release} pins no nvrtc wheel for {host}. {fix}"
    try:
        with pip.downloaded(str(pin), host, advance) as wheel:
            return nvrtc.targets(wheel, release)
    except pip.Unobtainable as error:
        return f"pip cannot get {pin}: {str(error).rstrip('.')}. {fix}"


def _updated(
    workspace: Workspace, release: Release, targets: tuple[str, ...]
) -> tuple[Path, bytes]:
    record = Record(release, Platform.host())
    path = workspace.path_of(record)
    if (data := disk.content(path)) is not None:
        record = evidence_files.parse(data, path.name)
    return path, evidence_files.dump(replace(record, targets=targets))
