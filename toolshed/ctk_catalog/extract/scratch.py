"""Temporary folders. One that a killed run left may hold gigabytes, so the next run removes it."""

import os
import shutil
import tempfile
from pathlib import Path

import psutil


def scratch_folder(purpose: str) -> tempfile.TemporaryDirectory[str]:
    """Return a new temporary folder, whose name tells which process owns it."""
    prefix = f"ctk-catalog-{purpose}-"
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*-*"):
        owner = folder.name.removeprefix(prefix).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}-")
