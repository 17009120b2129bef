"""What each command that works on a workspace does, from its arguments to the disk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from . import disk, outputs, releases
from .catalog import check as invariants
from .catalog.model import Catalog
from .disk import Change
from .errors import Error
from .evidence import PLATFORMS, Evidence, sightings
from .extract import inputs
from .extract.scan import Missing, Scan
from .plan import record
from .plan.add import with_descriptor
from .plan.facts import Sighting
from .plan.merge import merge
from .plan.retire import retire as plan_retirement
from .report.bump import Bump, facts
from .report.compare import compare
from .report.decisions import new_libraries
from .report.sections import Section
from .workspace import CATALOG, Workspace


@dataclass(frozen=True)
class Outcome:
    root: Path
    changes: Sequence[Change]
    sections: Sequence[Section] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Sources:
    """The inputs of a run, as the command line names them."""

    paths: Sequence[str] = ()
    pypi: Sequence[str] = ()
    release: str | None = None
    windows: bool = False

    def read(self) -> tuple[list[Scan], list[Missing]]:
        release = None if self.release is None else releases.parse_exact(self.release)
        scans = inputs.extract(self.paths, release, self.windows)
        if not self.pypi:
            return scans, []
        from .extract import pypi

        fetched, missing = pypi.extract(self.pypi, self.windows)
        return scans + fetched, missing


def update(
    path: Path | None, sources: Sources, check: bool = False, report: Path | None = None
) -> Outcome:
    # A fault in the catalog should not have to wait for a long scan.
    early = _sound(Workspace.open(path))
    if report and (report.resolve() == early.path or (report.exists() and not report.is_file())):
        raise Error(f"{report} cannot take the report.", "Name a Markdown file, like bump.md.")
    scans, missing = sources.read()
    with _exclusive(early, check) as workspace:
        bump, warnings = _bump(workspace, workspace.catalog, scans, missing, _flags(path, sources))
        changes = outputs.changes(workspace, bump.plan)
        body = disk.compare([(report, bump.body().encode())]) if report else []
        disk.write(body if check else [*body, *changes])
    return Outcome(workspace.root, changes, bump.sections, warnings)


def add(
    path: Path | None, name: str, sources: Sources, packaged_with: str | None, check: bool
) -> Outcome:
    early = _sound(Workspace.open(path))
    early.require_own("add")
    scans, _ = sources.read()
    with _exclusive(early, check) as workspace:
        catalog = with_descriptor(workspace.catalog, workspace.evidence, scans, name, packaged_with)
        bump, warnings = _bump(workspace, catalog, scans, [], _flags(path, sources))
        changes = _apply(outputs.changes(workspace, bump.plan), check)
    return Outcome(workspace.root, changes, bump.sections, warnings)


def retire(path: Path | None, which: str, check: bool) -> Outcome:
    early = _sound(Workspace.open(path))
    early.require_own("retire")
    with _exclusive(early, check) as workspace:
        retired = releases.matching(which, (release for release, _ in workspace.evidence))
        plan, removed, unproven = plan_retirement(workspace.catalog, workspace.evidence, retired)
        changes = _apply(outputs.changes(workspace, plan), check)
    kept = Section(
        "Kept, with no evidence in any release", (), [([name], [value]) for name, value in unproven]
    )
    return Outcome(workspace.root, changes, [facts("Removed", removed), kept])


def generate(path: Path | None, out: Path | None, package: str, check: bool) -> Outcome:
    if out is None and package != outputs.PACKAGE:
        raise Error("--package needs --out, the folder that holds your project's top package.")
    # Vendoring needs no workspace: the catalog that ships with the tool will do.
    early = Workspace.for_lookup(path) if out and not path else Workspace.open(path)
    early.require_own("generate")
    with _exclusive(early, check or out is not None) as workspace:
        outputs.refuse(outputs.faults(workspace.path, workspace.catalog, workspace.evidence))
        folder = out.resolve() if out else workspace.generated_folder
        changes = _apply(
            outputs.generated(workspace.catalog, workspace.evidence, folder, package), check
        )
    return Outcome(folder if out else workspace.root, changes)


def init(folder: Path) -> Outcome:
    shipped, root = Workspace.shipped(), folder.resolve()
    home = (root / CATALOG).parent
    if (root / CATALOG).exists():
        raise Error(f"{folder / CATALOG} already exists.", "`update-catalog` works on it as it is.")
    sources = [
        *shipped.path.parent.glob("[!.]*.toml"),
        *sorted(shipped.releases_folder.glob("*.json")),
        shipped.path,
    ]
    copies = disk.compare(
        (home / file.relative_to(shipped.path.parent), file.read_bytes()) for file in sources
    )
    if taken := next((change.path for change in copies if change.old is not None), None):
        raise Error(f"{taken} already exists, and would be replaced.", "Start in an empty folder.")
    changes = [*outputs.generated(shipped.catalog, shipped.evidence, root / "generated"), *copies]
    return Outcome(root, _apply(changes, check=False))


def check(path: Path | None) -> tuple[list[str], Outcome]:
    """The broken invariants, and what generation would change."""
    workspace = Workspace.open(path)
    faults = outputs.faults(workspace.path, workspace.catalog, workspace.evidence)
    if faults or workspace.catalog.is_peer:
        return faults, Outcome(workspace.root, [])
    faults = [
        f"{file}: is not generated, so it must not be here." for file in outputs.strays(workspace)
    ]
    stale = outputs.generated(workspace.catalog, workspace.evidence, workspace.generated_folder)
    return faults, Outcome(workspace.root, stale)


def diff(path: Path | None, old_text: str, new_text: str) -> list[Section]:
    workspace = Workspace.for_lookup(path)
    recorded = [release for release, _ in workspace.evidence if releases.is_toolkit(release)]
    old, new = (releases.matching(text, recorded)[-1] for text in (old_text, new_text))
    shipped = [("", binary) for release, binary in sightings(workspace.evidence) if release == new]
    difference = compare(workspace.catalog, workspace.evidence, dict.fromkeys(PLATFORMS, old), new)
    return [new_libraries(workspace.catalog, shipped, _flags(path, Sources())), *difference]


def _bump(
    workspace: Workspace,
    catalog: Catalog,
    scans: list[Scan],
    missing: list[Missing],
    flags: list[str],
) -> tuple[Bump, list[str]]:
    record.refuse_damaged(catalog, scans)
    hints: Evidence = {}
    if not workspace.evidence:
        shipped = Workspace.shipped()
        hints = shipped.evidence
        if catalog.is_peer:
            catalog = replace(catalog, left_out=shipped.catalog.left_out)
    seen = [sighting for scan in scans for sighting in record.dated(catalog, scan)]
    undated = record.undated(seen)
    plan = merge(catalog, record.recorded(workspace.evidence, seen, missing), undated, hints)
    earlier = hints if catalog.is_peer else workspace.evidence
    warnings = [] if catalog.is_peer else _undated_warnings(catalog, earlier, undated)
    return Bump(plan, earlier, scans, seen, missing, flags), warnings


def _undated_warnings(
    catalog: Catalog, evidence: Evidence, undated: Sequence[Sighting]
) -> list[str]:
    binaries = [
        each
        for _, each in undated
        if (owner := catalog.owner(each.name)) and owner.packaged_with == "ctk"
    ]
    wheels_on_record = (
        {
            binary.source
            for _, binary in sightings(evidence)
            if binary.layout == "wheel" and binary.project
        }
        if binaries
        else set()
    )
    return [
        f"{source} does not tell its release: its names count as the newest, and no evidence was kept. Pass --release."
        for source in sorted({binary.source for binary in binaries} - wheels_on_record)
    ]


def _flags(path: Path | None, sources: Sources) -> list[str]:
    return [
        *([f"--catalog={path}"] if path else []),
        *(["--release", sources.release] if sources.release else []),
    ]


def _sound(workspace: Workspace) -> Workspace:
    if any(invariants.faults(workspace.catalog)):
        outputs.refuse(outputs.faults(workspace.path, workspace.catalog, {}))
    return workspace


@contextmanager
def _exclusive(early: Workspace, read_only: bool) -> Iterator[Workspace]:
    """The workspace as it is now, with other runs kept out: either may have changed it since it was first read."""
    if read_only:
        yield _sound(Workspace.open(early.path))
        return
    with disk.locked(early.path.parent):
        generated = early.generated_folder
        disk.sweep(
            [early.path.parent, early.releases_folder, generated, generated / outputs.PACKAGE]
        )
        yield _sound(Workspace.open(early.path))


def _apply(changes: list[Change], check: bool) -> list[Change]:
    if not check:
        disk.write(changes)
    return changes
