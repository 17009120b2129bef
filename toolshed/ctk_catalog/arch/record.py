"""Put the targets that each release's own nvrtc reports into the evidence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import disk, evidence, releases
from ..errors import Error
from ..evidence import Record
from ..extract import containers, jobs, pypi
from ..releases import Release, label
from ..workspace import Workspace
from . import nvrtc

_NVRTC_PIN = re.compile(r"nvidia-cuda-nvrtc(-cu[0-9]+)?==")

Targets = Mapping[Release, tuple[str, ...]]


def ask(
    workspace: Workspace, wanted: Sequence[str], source: Path | None
) -> tuple[Targets, list[str]]:
    """The targets of the wanted releases, else of those that lack them; and a warning for each one left out."""
    known = evidence.toolkit_releases(workspace.evidence)
    named = sorted({release for text in wanted for release in _meant(text, known)})
    if source:
        release = _release_of(source, named)
        return {release: nvrtc.targets(source, release)}, []
    chosen = named or [
        release for release in known if not evidence.targets(workspace.evidence, release)
    ]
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
    with disk.locked(workspace.path.parent):
        changes = disk.compare(_updated(workspace.releases_folder, *item) for item in found.items())
        if write:
            disk.write(changes)
    return changes


def _meant(text: str, known: Sequence[Release]) -> list[Release]:
    """A release need not be recorded yet: asked before its bump, its targets are in that bump's report."""
    if text.lower() == pypi.LATEST:
        return [pypi.latest()]
    release = releases.parse(text)
    return [release] if releases.is_toolkit(release) else releases.matching(text, known)


def _release_of(source: Path, named: Sequence[Release]) -> Release:
    if not named and (release := releases.in_name(containers.own_name(source))):
        return release
    if len(named) != 1:
        raise Error(
            f"Name the one release that {source} belongs to, like `arch record 13.1.1 --from ...`."
        )
    return named[0]


def _from_wheel(release: Release, advance: jobs.Advance) -> tuple[str, ...] | str:
    """The targets, or why there is no wheel to ask."""
    host = nvrtc.host()
    fix = f"Pass the toolkit itself: `ctk-catalog arch record {label(release)} --from INPUT`."
    try:
        pin = next(filter(_NVRTC_PIN.match, pypi.pins(release).get(host, ())), None)
    except Error as error:
        return f"{error.args[0].rstrip('.')}. {fix}"
    if pin is None:
        return f"CUDA {label(release)} pins no nvrtc wheel for {host}. {fix}"
    try:
        with pypi.downloaded(pin, host, advance) as wheel:
            return nvrtc.targets(wheel, release)
    except pypi.Unobtainable as error:
        return f"pip cannot get {pin}: {str(error).rstrip('.')}. {fix}"


def _updated(folder: Path, release: Release, targets: tuple[str, ...]) -> tuple[Path, bytes]:
    record = Record(release, nvrtc.host())
    path = folder / record.file_name
    if (data := disk.content(path)) is not None:
        record = evidence.parse(data, path.name)
    return path, evidence.dump(replace(record, targets=targets))
