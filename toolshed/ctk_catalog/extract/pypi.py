"""Scan the wheels that the cuda-toolkit distribution pins for a release."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..errors import Error
from ..model.package import Pin
from ..model.platform import Platform, System
from ..model.release import Release, is_latest
from ..model.scan import Missing, Scan
from ..model.toolkit import Toolkit
from . import jobs, pip
from .scan import read

# Known to hold only headers, static libraries, stubs or programs. A new component is always read.
_NO_LIBRARIES = re.compile(
    r"nvidia-(cuda-(cccl|crt|culibos|cuobjdump|cuxxfilt|nvdisasm|profiler-api|tileiras)"
    r"|nvml-dev|nvptxcompiler)(-cu[0-9]+)?"
)


class _Wheel(NamedTuple):
    pin: Pin
    platform: Platform


def extract(wanted: Sequence[str], windows: bool = False) -> tuple[list[Scan], list[Missing]]:
    """Return the scans of each release's wheels, and the wheels that could not be had.

    A worker holds one wheel at a time, and one that several releases pin is read once.
    """
    toolkits = []
    for text in wanted:
        toolkits.append(toolkit(None if is_latest(text) else Release.parse(text)))
    releases_of = _wheels_to_read(toolkits, windows)
    results = jobs.run([partial(_fetch, wheel) for wheel in releases_of], "Fetching wheels")
    scans, missing = [], []
    for wheel, result in zip(releases_of, results, strict=True):
        releases = tuple(sorted(releases_of[wheel]))
        if isinstance(result, Scan):
            scans.append(replace(result, fetched_for=releases, path=""))
        else:
            missing += [Missing(each, wheel.platform, wheel.pin, result) for each in releases]
    for each in toolkits:
        _refuse_if_nothing_was_read(each.release, scans, missing)
    return scans, missing


def toolkit(release: Release | None) -> Toolkit:
    """Return the pins of a release, or else those of the newest that the index has."""
    requirement = f"cuda-toolkit=={release}" if release else "cuda-toolkit"
    try:
        with pip.downloaded(requirement, Platform.LINUX_X86_64) as wheel:
            found = read(wheel)[0].toolkit
    except pip.Unobtainable as error:
        fix = "`pip index versions cuda-toolkit` lists the releases."
        raise Error(f"pip cannot get {requirement}: {error}", fix) from error
    if found is None:
        raise Error(f"What pip got for {requirement} is not that distribution.")
    return found


def _wheels_to_read(toolkits: Sequence[Toolkit], windows: bool) -> dict[_Wheel, set[Release]]:
    releases_of = defaultdict(set)
    for each in toolkits:
        for platform, pins in each.pins.items():
            if windows and platform.system is not System.WINDOWS:
                continue
            for pin in pins:
                if not _NO_LIBRARIES.fullmatch(pin.project):
                    releases_of[_Wheel(pin, platform)].add(each.release)
    return releases_of


def _fetch(wheel: _Wheel, advance: jobs.Advance) -> Scan | str:
    """Return the wheel's scan, or pip's reason why there is none."""
    try:
        with pip.downloaded(str(wheel.pin), wheel.platform, advance) as path:
            return read(path, advance)[0]
    except pip.Unobtainable as error:
        return str(error)


def _refuse_if_nothing_was_read(
    release: Release, scans: Sequence[Scan], missing: Sequence[Missing]
) -> None:
    if any(release in scan.fetched_for and scan.binaries for scan in scans):
        return
    reasons = [each.reason for each in missing if each.release == release]
    reason = reasons[0] if reasons else "it pins none"
    raise Error(f"No wheel of CUDA {release} could be downloaded: {reason}")
