"""The story of one update: the summary on the terminal, and the body of the pull request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..model.evidence import Evidence, Sighting
from ..model.platform import Platform
from ..model.release import Label, Release
from ..model.scan import Missing, Scan, Skipped
from ..plan.merge import Plan
from . import decisions, facts
from .compare import compare
from .sections import Row, Section, markdown

_MOST_SKIPPED_ROWS = 200  # GitHub takes 65,536 characters for a body


@dataclass(frozen=True)
class Bump:
    plan: Plan
    earlier: Evidence  # as it was before the run
    scans: Sequence[Scan]
    seen: Sequence[Sighting]
    missing: Sequence[Missing]
    add_flags: Sequence[str]

    @cached_property
    def releases(self) -> list[Release]:
        return sorted({label for label, _ in self.seen if isinstance(label, Release)})

    @cached_property
    def sections(self) -> list[Section]:
        """All that there is to tell, with the decisions first."""
        catalog = self.plan.catalog
        sections = [
            decisions.new_libraries(catalog, self.scans, self.add_flags),
            decisions.unplaced(self.plan.unplaced),
            decisions.unsearched_folders(catalog, [binary for _, binary in self.seen]),
            decisions.odd_names(self.scans),
            facts.section("Added", self.plan.added),
            *self._comparisons(),
            self._missing(),
            decisions.unlinked(catalog, self.plan.evidence, self.seen),
            self._inputs(),
            self._skipped(),
        ]
        return sorted(sections, key=lambda section: not section.is_decision)

    def body(self) -> str:
        """Return the pull request's body, in Markdown."""
        releases = ", ".join(map(str, self.releases))
        title = f"CUDA Toolkit {releases}" if releases else "Catalog update"
        to_decide, open_parts, folded_parts = [], [], []
        for section in self.sections:
            if section.is_decision:
                to_decide += markdown(section, 3)
            elif section.is_folded:
                folded_parts += markdown(section, 2)
            else:
                open_parts += markdown(section, 2)
        parts = [f"# {title}", "## To decide", *(to_decide or ["Nothing."])]
        if not self.plan.added:
            nothing = "Nothing: the catalog already had every name, folder and dependency."
            parts += ["## Added", nothing]
        parts += [*open_parts, *markdown(self._platforms(), 2), *folded_parts]
        return "\n\n".join(parts) + "\n"

    def _comparisons(self) -> Iterator[Section]:
        """Compare the inputs' newest release of each major with the one before it."""
        evidence = Evidence([*self.earlier, *self.plan.evidence])
        newest_by_major = {release.major: release for release in self.releases}
        for new in newest_by_major.values():
            previous = _previous_releases(evidence, new)
            if previous:
                difference = compare(self.plan.catalog, evidence, previous, new)
                note = "The catalog keeps them until `ctk-catalog retire`."
                yield replace(difference.absent, is_decision=True)
                yield replace(difference.lost, note=note)
                yield difference.targets
                yield difference.unscanned

    def _missing(self) -> Section:
        platforms = defaultdict(list)
        for wheel in self.missing:
            platforms[wheel.release, str(wheel.pin), wheel.reason].append(wheel.platform)
        rows: list[Row] = []
        for (release, pin, reason), on in sorted(platforms.items()):
            rows.append((str(release), [pin], ", ".join(on), [reason]))
        title = "Wheels that could not be downloaded"
        heading = ("Release", "Pin", "Platforms", "pip says")
        return Section(title, heading, rows, is_decision=True, terminal_columns=3)

    def _platforms(self) -> Section:
        read: dict[Platform, set[str]] = defaultdict(set)
        for label, binary in self.seen:
            read[binary.platform].add(str(label or "no known release"))
        rows: list[Row] = []
        for platform in Platform:
            rows.append((platform, ", ".join(sorted(read[platform])) or "not scanned"))
        return Section("Platforms in this run", ("Platform", "Releases"), rows)

    def _inputs(self) -> Section:
        labels: dict[str, set[Label]] = defaultdict(set)
        for label, binary in self.seen:
            if label:
                labels[binary.source].add(label)
        rows: list[Row] = []
        for scan in sorted(self.scans, key=lambda scan: scan.source):
            filed_under = ", ".join(map(str, sorted(labels[scan.source] or scan.releases)))
            platforms = ", ".join(sorted({binary.platform for binary in scan.binaries}))
            count = str(len(scan.binaries))
            rows.append(([scan.source], filed_under or "not known", platforms, count))
        heading = ("Input", "Release", "Platforms", "Libraries")
        return Section("Inputs", heading, rows, is_folded=True)

    def _skipped(self) -> Section:
        catalog = self.plan.catalog
        skipped: set[Skipped] = set()
        for scan in self.scans:
            skipped.update(scan.skipped)
        for name in {binary.name for _, binary in self.seen}:
            if not catalog.owner(name) and (reason := catalog.reason_left_out(name)):
                skipped.add(Skipped(name, f"left out: {reason}"))
        by_reason = sorted(skipped, key=lambda each: (each.reason, each.path))
        rows: list[Row] = [([each.path], [each.reason]) for each in by_reason[:_MOST_SKIPPED_ROWS]]
        note = ""
        if len(skipped) > len(rows):
            note = f"The first {len(rows)} of {len(skipped)}; `ctk-catalog scan` shows all."
        title = "Decoys and other skipped files"
        return Section(title, ("Path", "Why"), rows, note, is_folded=True)


def _previous_releases(evidence: Evidence, new: Release) -> dict[Platform, Release]:
    """Return the last release before *new* for each platform, or nothing if there is none."""
    previous = {}
    for record in evidence.scanned():
        if isinstance(record.label, Release) and record.label < new:
            previous[record.platform] = record.label
    if not previous:
        return {}
    return dict.fromkeys(Platform, max(previous.values())) | previous
