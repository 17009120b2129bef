"""Keep other runs out of a workspace, without leaving a file in it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for the lock on *folder*. The system releases it however the process ends."""
    if sys.platform == "win32":
        import hashlib
        import tempfile

        import filelock

        # Windows cannot lock a folder, and a lock file inside it would outlive a killed run.
        digest = hashlib.sha256(os.fsencode(os.path.normcase(folder))).hexdigest()
        with filelock.FileLock(Path(tempfile.gettempdir(), f"ctk-catalog-{digest[:16]}.lock")):
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
