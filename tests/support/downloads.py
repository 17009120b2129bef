"""Real wheels, fetched once through pip and kept in .cache/. Needs only the standard library."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("CTK_TEST_CACHE", REPO / ".cache"))


def _manylinux(machine):
    return [
        f"manylinux{glibc}_{machine}"
        for glibc in ("1", "2010", "2014", *(f"_2_{n}" for n in range(5, 40)))
    ]


TAGS = {
    "linux-x86_64": _manylinux("x86_64"),
    "linux-aarch64": _manylinux("aarch64"),
    "windows-x86_64": ["win_amd64"],
    "windows-aarch64": ["win_arm64"],
}


def cached(name, fill):
    """Return CACHE/name, which fill(folder) makes the first time. Test workers may race for it."""
    folder = CACHE / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            partial = Path(scratch, "partial")
            partial.mkdir()
            fill(partial)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


def remembered(key, make):
    """Return the bytes that make() gives, which is called only the first time for each key.

    This is for what outside programs make or answer. The key must hold all that the result depends
    on, and make() must not run the code under test.
    """
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder = cached(f"remembered/{name}", lambda folder: (folder / "result").write_bytes(make()))
    return (folder / "result").read_bytes()


def wheel(pin, platform="linux-x86_64"):
    """The wheel for a pin like "nvidia-cuda-runtime==13.1.80"."""

    def download(folder):
        tags = [f"--platform={tag}" for tag in TAGS[platform]]
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        subprocess.run([*pip, *tags, "--dest", folder, pin], check=True)

    return next(cached(f"wheels/{re.sub('=+', '-', pin)}-{platform}", download).glob("*.whl"))


def unpacked(pin, platform="linux-x86_64"):
    """Return that wheel as a site-packages folder. Tests share it, so do not write to it."""

    def unpack(folder):
        with zipfile.ZipFile(wheel(pin, platform)) as archive:
            archive.extractall(folder)
        for program in folder.glob("**/bin/*"):
            program.chmod(0o755)

    return cached(f"unpacked/{re.sub('=+', '-', pin)}-{platform}", unpack)
