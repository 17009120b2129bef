"""Download one wheel through pip, and so through the user's own index settings."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..model.platform import Platform
from .jobs import Advance, unwatched
from .scratch import scratch_folder

_DOWNLOAD = (
    *(sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-deps"),
    *("--only-binary=:all:", "--no-cache-dir", "--no-input", "--disable-pip-version-check"),
)


class Unobtainable(Exception):
    """pip could not get a wheel. The argument is its reason."""


@contextmanager
def downloaded(
    requirement: str, platform: Platform, advance: Advance = unwatched
) -> Iterator[Path]:
    """Give the path of the wheel, and delete it afterwards."""
    with scratch_folder("pip") as scratch:
        tags = [f"--platform={tag}" for tag in platform.wheel_tags]
        with subprocess.Popen(
            [*_DOWNLOAD, "--dest", scratch, *tags, requirement],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "TMPDIR": scratch},
        ) as pip:
            complaints = _wait(pip, advance)
        wheels = list(Path(scratch).glob("*.whl"))
        if pip.returncode or not wheels:
            last_line = complaints.strip().rpartition("\n")[2]
            raise Unobtainable(last_line.removeprefix("ERROR: "))
        yield wheels[0]


def _wait(pip: "subprocess.Popen[bytes]", advance: Advance) -> str:
    """Return what pip wrote to stderr. It is killed if the job is cancelled meanwhile."""
    try:
        while True:
            advance(0)
            with suppress(subprocess.TimeoutExpired):
                _, complaints = pip.communicate(timeout=0.1)
                return complaints.decode(errors="replace")
    finally:
        pip.kill()
        pip.wait()
