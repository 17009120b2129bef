"""The only module that writes to a workspace. At any moment each file is its old or its new self."""

import difflib
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import Error

_STAGED = ".ctk-catalog-tmp"


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes | None  # None: there is no such file
    new: bytes | None

    def diff(self, root: Path) -> list[str]:
        name = self.path.relative_to(root).as_posix()
        old, new = (
            (data or b"").decode(errors="replace").splitlines() for data in (self.old, self.new)
        )
        before = "/dev/null" if self.old is None else f"a/{name}"
        after = "/dev/null" if self.new is None else f"b/{name}"
        return list(difflib.unified_diff(old, new, before, after, lineterm=""))


def content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def compare(files: Iterable[tuple[Path, bytes | None]]) -> list[Change]:
    """The files that differ from the disk. Line ends do not count, since git may check them out as CRLF."""
    changes = (Change(path, content(path), new) for path, new in files)
    return [change for change in changes if change.new not in (change.old, _with_lf(change.old))]


def write(changes: Sequence[Change]) -> None:
    """Stage every file before renaming any, so that a full disk changes nothing. Deletions come last."""
    staged: dict[Path, Path] = {}
    try:
        for change in changes:
            if change.new is not None:
                target = change.path.resolve()
                staged[target] = target.with_name(f".{target.name}{_STAGED}")
                _stage(change, change.new, staged[target])
        for change in changes:
            if content(change.path) != change.old:
                raise Error(
                    f"{change.path} was edited during this run, so nothing was written. Run it again."
                )
        for target, temporary in staged.items():
            temporary.replace(target)
        for change in changes:
            if change.new is None:
                change.path.unlink()
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


def sweep(folders: Iterable[Path]) -> None:
    """Remove what a killed run had staged."""
    for folder in folders:
        for leftover in folder.glob(f".*{_STAGED}"):
            leftover.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out. The system releases the lock when the process ends, however it ends."""
    if sys.platform == "win32":
        while True:
            try:
                handle = os.open(
                    folder / ".ctk-catalog-lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
                )
                break
            except FileExistsError:
                time.sleep(0.05)
    else:
        import fcntl

        handle = os.open(folder, os.O_RDONLY)
        fcntl.flock(handle, fcntl.LOCK_EX)
    try:
        yield
    finally:
        os.close(handle)


def _stage(change: Change, data: bytes, temporary: Path) -> None:
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if change.old is not None:
            shutil.copymode(change.path, temporary)
    except OSError as error:
        raise Error(
            f"Cannot write {change.path}: {error.strerror}. Nothing was changed."
        ) from error


def _with_lf(data: bytes | None) -> bytes | None:
    return data and data.replace(b"\r\n", b"\n")
