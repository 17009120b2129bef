"""The frame around every command that writes: open, lock, read again, and write or only tell."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..generate import PACKAGE
from ..report.sections import Section, as_json
from ..targets import Target, target_of
from ..workspace import Workspace, disk
from ..workspace.disk import Change
from ..workspace.lock import locked
from . import soundness


class Outcome(NamedTuple):
    """What a command changed, or with --check would change, and what there is to tell."""

    root: Path
    changes: Sequence[Change]
    sections: Callable[[], Sequence[Section]] = list  # called only for --json
    warnings: Sequence[str] = ()
    summary: Sequence[str] = ()  # the lines for the terminal

    @property
    def files(self) -> list[str]:
        return sorted(change.name(self.root) for change in self.changes)

    @property
    def notices(self) -> list[str]:
        return sorted({change.notice for change in self.changes if change.notice})

    def as_json(self, has_written: bool) -> dict[str, object]:
        warnings = [*self.warnings, *(self.notices if has_written else ())]
        facts = {"files": self.files, "written": has_written, "warnings": warnings}
        return {**facts, **as_json(self.sections())}


def open_sound(path: Path | None) -> Target:
    """Read a workspace, and refuse it if its catalog breaks an invariant."""
    target = target_of(Workspace.open(path))
    soundness.refuse(soundness.catalog_faults(target, target.catalog))
    return target


@contextmanager
def exclusive(early: Target, read_only: bool) -> Iterator[Target]:
    """Keep other runs out, and give the target as it is now.

    A person or another run may have changed it since *early* was read.
    """
    if read_only:
        yield _reopened(early)
        return
    workspace = early.workspace
    with locked(workspace.path.parent):
        generated = workspace.generated_folder
        disk.sweep([workspace.path.parent, generated, generated / PACKAGE])
        if workspace.store is not None:
            disk.sweep(workspace.store.folders)
        yield _reopened(early)


def _reopened(early: Target) -> Target:
    return early if early.is_current() else open_sound(early.workspace.path)


def apply(changes: Sequence[Change], check: bool) -> None:
    if not check:
        disk.write(changes)
