"""Ask pip for wheels and their versions, and so go through the user's own index settings."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..model.platform import Platform
from .jobs import Advance, unwatched
from .scratch import scratch_folder

_PIP = (sys.executable, "-P", "-m", "pip")
_FLAGS = ("--only-binary=:all:", "--no-cache-dir", "--no-input", "--disable-pip-version-check")
_VERSIONS = re.compile(r"^Available versions: (.*)", re.MULTILINE)


class Unobtainable(Exception):
    """pip could not get a wheel, or found none. The argument is its reason."""


@contextmanager
def downloaded(
    requirement: str, platform: Platform, advance: Advance = unwatched
) -> Iterator[Path]:
    """Give the path of the wheel, and delete it afterwards."""
    with scratch_folder("pip") as scratch:
        arguments = ["download", "--quiet", "--no-deps", "--dest", scratch, requirement]
        _run(arguments, platform, advance, TMPDIR=scratch)
        wheels = list(Path(scratch).glob("*.whl"))
        if not wheels:
            raise Unobtainable("pip saved no wheel")
        yield wheels[0]


def versions(project: str, platform: Platform, advance: Advance = unwatched) -> list[str]:
    """Return the versions of a project that have a wheel for *platform*, pre-releases included."""
    # Only pip 25.1 and later can print this as JSON. The variables outrank a quiet pip.conf.
    arguments = ["index", "versions", "--pre", project]
    listed = _VERSIONS.search(_run(arguments, platform, advance, PIP_QUIET="0"))
    if listed is None:
        raise Unobtainable("pip listed no version")
    return listed[1].strip().split(", ")


def _run(arguments: list[str], platform: Platform, advance: Advance, **variables: str) -> str:
    """Return what pip printed, or raise Unobtainable with its last complaint."""
    tags = [f"--platform={tag}" for tag in platform.wheel_tags]
    with subprocess.Popen(
        [*_PIP, *arguments, *_FLAGS, *tags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **variables},
        errors="replace",
    ) as pip:
        printed, complaints = _wait(pip, advance)
    if pip.returncode:
        raise Unobtainable(complaints.strip().rpartition("\n")[2].removeprefix("ERROR: "))
    return printed


def _wait(pip: "subprocess.Popen[str]", advance: Advance) -> tuple[str, str]:
    """Return pip's stdout and stderr. It is killed if the job is cancelled meanwhile."""
    try:
        while True:
            advance(0)
            with suppress(subprocess.TimeoutExpired):
                return pip.communicate(timeout=0.1)
    finally:
        pip.kill()
        pip.wait()
