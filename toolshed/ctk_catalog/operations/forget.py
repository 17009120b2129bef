"""`ctk-catalog forget`: take back what one input or one folder added."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..catalog.comments import comments
from ..extract.inputs import storable
from ..model.evidence import Evidence
from ..model.reading import Reading
from ..model.release import labels_named
from ..plan import naming, remove
from ..report import removals
from ..report.sections import terminal
from . import changes
from .transaction import Outcome, apply, exclusive, open_sound


def forget(path: Path | None, source: str, release: str | None, check: bool) -> Outcome:
    early = open_sound(path)
    early.workspace.require_evidence("forget")
    with exclusive(early, read_only=check) as target:
        workspace = target.workspace
        evidence = workspace.evidence
        readings = _readings_named(source, release, evidence)
        commented = list(comments(workspace.source))
        catalog = target.to_look_for(target.catalog)
        removal = target.after_removal(remove.forget(catalog, commented, evidence, readings))
        planned = changes.for_plan(target, removal.plan)
        apply(planned, check)
    sections = removals.sections(removal)
    summary = [*terminal(sections), f"{source} was recorded {removals.where(evidence, readings)}."]
    return Outcome(workspace.root, planned, lambda: sections, summary=summary)


def _readings_named(source: str, release: str | None, evidence: Evidence) -> Sequence[Reading]:
    readings: Sequence[Reading] = evidence.readings
    if release:
        labels = set(labels_named(release, evidence.all_labels()))
        readings = [each for each in readings if labels.intersection(evidence.labels_of(each))]
    choices = naming.choices_for(*_as_stored(source, readings), readings)
    if len(choices) > 1:
        raise naming.refusal(source, choices, partial(removals.where, evidence, counting=True))
    (found,) = choices.values()
    return found


def _as_stored(source: str, readings: Sequence[Reading]) -> tuple[str, list[str]]:
    """Return a typed path as an update stores it, and the folders that this leaves out."""
    typed = Path(source.replace("\\", "/"))
    if typed.parts and not typed.anchor and ".." not in typed.parts:
        is_whole = source.startswith(("./", ".\\"))
        return ("./" if is_whole else "") + typed.as_posix(), []
    stored = storable(typed)
    whole = Path(os.path.abspath(typed))
    if whole.is_relative_to(Path.cwd()):
        return stored, []
    paths = [f"/{reading.origin.path}/" for reading in readings]
    # Of /wrk/13.6.0/*, only 13.6.0/NAME was stored. Such a file shows that this is its folder.
    within = [each for each in paths if each.startswith(f"/{whole.name}/")]
    if not any(f"/{stored}/" in each for each in paths) and any(
        (whole.parent / each.strip("/")).exists() for each in within if each.count("/") > 2
    ):
        return f"./{whole.name}", list(whole.parent.parts)
    return stored, list(whole.parts[: -len(stored.split("/"))])
