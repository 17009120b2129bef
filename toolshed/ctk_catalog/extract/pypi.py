"""The wheels that cuda-toolkit pins for a release, through pip and so through the user's own index settings."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import releases
from ..errors import Error
from ..releases import Release
from ..scratch import scratch_folder
from . import containers, jobs, wheels
from .scan import Missing, Scan

LATEST = "latest"
# Known to hold only headers, static libraries, stubs or programs. A new component is always read.
_NO_LIBRARIES = re.compile(
    r"nvidia-(cuda-(cccl|crt|culibos|cuobjdump|cuxxfilt|nvdisasm|profiler-api|tileiras)|nvml-dev|nvptxcompiler)"
    r"(-cu[0-9]+)?=="
)


class Unobtainable(Exception):
    """pip could not get a wheel; the argument is its reason."""


def extract(wanted: Sequence[str], windows: bool = False) -> tuple[list[Scan], list[Missing]]:
    """Scan each release's wheels, one at a time per worker. A wheel that several releases pin is read once."""
    toolkits = [
        _toolkit(None if text.lower() == LATEST else releases.parse_exact(text)) for text in wanted
    ]
    served: dict[tuple[str, str], set[Release]] = defaultdict(set)
    for toolkit in toolkits:
        for platform, platform_pins in toolkit.pins.items():
            for pin in platform_pins:
                if not _NO_LIBRARIES.match(pin) and (platform.startswith("windows") or not windows):
                    served[pin, platform].add(toolkit.release)
    scans, missing = [], []
    results = jobs.run([partial(_fetch, *key) for key in served], "Fetching wheels")
    for ((pin, platform), pinned_by), result in zip(served.items(), results, strict=True):
        if isinstance(result, Scan):
            scans.append(replace(result, releases=tuple(sorted(pinned_by)), path=""))
        else:
            missing += [Missing(release, platform, pin, result) for release in sorted(pinned_by)]
    for toolkit in toolkits:
        if not any(toolkit.release in scan.releases and scan.binaries for scan in scans):
            reason = next(
                (pin.reason for pin in missing if pin.release == toolkit.release), "it pins none"
            )
            raise Error(
                f"No wheel of CUDA {releases.label(toolkit.release)} could be downloaded: {reason}"
            )
    return scans, missing


def latest() -> Release:
    return _toolkit(None).release


def pins(release: Release) -> dict[str, list[str]]:
    return _toolkit(release).pins


@contextmanager
def downloaded(
    pin: str, platform: str, advance: jobs.Advance = lambda fraction: None
) -> Iterator[Path]:
    with scratch_folder("pip") as scratch:
        command = [
            sys.executable,
            "-P",
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        command += [
            "--no-cache-dir",
            "--no-input",
            "--disable-pip-version-check",
            "--dest",
            scratch,
        ]
        command += [*(f"--platform={tag}" for tag in _tags(platform)), pin]
        with subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "TMPDIR": scratch},
        ) as pip:
            complaints = _wait(pip, advance)
        if pip.returncode or (wheel := next(Path(scratch).glob("*.whl"), None)) is None:
            raise Unobtainable(complaints.strip().rpartition("\n")[2].removeprefix("ERROR: "))
        yield wheel


def _wait(pip: "subprocess.Popen[bytes]", advance: jobs.Advance) -> str:
    try:
        while True:
            advance(0)
            with suppress(subprocess.TimeoutExpired):
                return pip.communicate(timeout=0.1)[1].decode(errors="replace")
    finally:
        pip.kill()
        pip.wait()


def _tags(platform: str) -> list[str]:
    system, _, arch = platform.partition("-")
    if system == "windows":
        return ["win_amd64" if arch == "x86_64" else "win_arm64"]
    # pip matches each tag exactly, so every glibc that a wheel may name has to be asked for.
    return [
        f"manylinux{glibc}_{arch}"
        for glibc in ("1", "2010", "2014", *(f"_2_{minor}" for minor in range(5, 60)))
    ]


def _toolkit(release: Release | None) -> wheels.Toolkit:
    pin = f"cuda-toolkit=={releases.label(release)}" if release else "cuda-toolkit"
    try:
        with downloaded(pin, "linux-x86_64") as wheel:
            return containers.toolkit(wheel)
    except Unobtainable as error:
        raise Error(
            f"pip cannot get {pin}: {error}",
            "`pip index versions cuda-toolkit` lists the releases.",
        ) from error


def _fetch(pin: str, platform: str, advance: jobs.Advance) -> Scan | str:
    try:
        with downloaded(pin, platform, advance) as wheel:
            return containers.read(wheel, advance)[0]
    except Unobtainable as error:
        return str(error)
