"""The story of one update: the summary on the terminal, and the body of the pull request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..evidence import PLATFORMS, Evidence, scanned
from ..extract.scan import Missing, Scan
from ..plan.facts import Fact, Sighting
from ..plan.merge import Plan
from ..releases import Release, is_toolkit, label
from . import decisions
from .compare import compare
from .sections import KINDS, Row, Section, markdown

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
        return sorted({release for release, _ in self.seen if release and is_toolkit(release)})

    @cached_property
    def sections(self) -> list[Section]:
        catalog = self.plan.catalog
        binaries = [(scan.path, binary) for scan in self.scans for binary in scan.binaries]
        sections = [
            decisions.new_libraries(catalog, binaries, self.add_flags),
            decisions.unplaced(self.plan.unplaced),
            decisions.unsearched_folders(catalog, (binary for _, binary in binaries)),
            decisions.odd_names(self.scans),
            facts("Added", self.plan.added),
            *self._comparisons(),
            self._missing(),
            decisions.unlinked(catalog, self.plan.evidence, self.seen),
            self._inputs(),
            self._skipped(),
        ]
        return sorted(sections, key=lambda section: not section.is_decision)

    def body(self) -> str:
        title = (
            f"CUDA Toolkit {', '.join(map(label, self.releases))}"
            if self.releases
            else "Catalog update"
        )
        to_decide = [
            part for each in self.sections if each.is_decision for part in markdown(each, 3)
        ]
        parts = [f"# {title}", "## To decide", *(to_decide or ["Nothing."])]
        if not self.plan.added:
            parts += [
                "## Added",
                "Nothing: the catalog already had every name, folder and dependency.",
            ]
        rest = [each for each in self.sections if not each.is_decision]
        rest.insert(sum(not each.is_folded for each in rest), self._platforms())
        return "\n\n".join([*parts, *(part for each in rest for part in markdown(each, 2))]) + "\n"

    def _comparisons(self) -> Iterator[Section]:
        """The inputs' newest release of each major, against the one before it."""
        evidence = {**self.earlier, **self.plan.evidence}
        for new in {release[0]: release for release in self.releases}.values():
            if older := [
                key for key in sorted(scanned(evidence)) if is_toolkit(key[0]) and key[0] < new
            ]:
                previous = dict.fromkeys(PLATFORMS, older[-1][0]) | {
                    platform: release for release, platform in older
                }
                difference = compare(self.plan.catalog, evidence, previous, new)
                yield difference.absent._replace(is_decision=True)
                yield difference.lost._replace(
                    note="The catalog keeps them until `ctk-catalog retire`."
                )
                yield from (difference.targets, difference.unscanned)

    def _missing(self) -> Section:
        platforms = defaultdict(list)
        for pin in self.missing:
            platforms[pin.release, pin.pin, pin.reason].append(pin.platform)
        rows: list[Row] = [
            (label(release), [pin], ", ".join(on), [reason])
            for (release, pin, reason), on in sorted(platforms.items())
        ]
        heading = ("Release", "Pin", "Platforms", "pip says")
        return Section(
            "Wheels that could not be downloaded",
            heading,
            rows,
            is_decision=True,
            terminal_columns=3,
        )

    def _platforms(self) -> Section:
        read: dict[str, set[str]] = defaultdict(set)
        for release, binary in self.seen:
            read[binary.platform].add(label(release) if release else "no known release")
        rows: list[Row] = [
            (each, ", ".join(sorted(read[each])) or "not scanned") for each in PLATFORMS
        ]
        return Section("Platforms in this run", ("Platform", "Releases"), rows)

    def _inputs(self) -> Section:
        releases: dict[str, set[Release]] = defaultdict(set)
        for release, binary in self.seen:
            releases[binary.source].update([release] if release else [])
        rows: list[Row] = [
            (
                [scan.source],
                ", ".join(map(label, sorted(releases[scan.source] or scan.releases)))
                or "not known",
                ", ".join(sorted({binary.platform for binary in scan.binaries})),
                str(len(scan.binaries)),
            )
            for scan in sorted(self.scans, key=lambda scan: scan.source)
        ]
        return Section(
            "Inputs", ("Input", "Release", "Platforms", "Libraries"), rows, is_folded=True
        )

    def _skipped(self) -> Section:
        catalog = self.plan.catalog
        skipped = {each for scan in self.scans for each in scan.skipped}
        unowned = {binary.name for _, binary in self.seen if not catalog.owner(binary.name)}
        skipped |= {
            (name, f"left out: {reason}")
            for name in unowned
            if (reason := catalog.reason_left_out(name))
        }
        rows: list[Row] = [
            ([path], [reason]) for path, reason in sorted(skipped, key=lambda each: each[::-1])
        ]
        note = f"The first {_MOST_SKIPPED_ROWS} of {len(rows)}; `ctk-catalog scan` shows all."
        is_cut = len(rows) > _MOST_SKIPPED_ROWS
        return Section(
            "Decoys and other skipped files",
            ("Path", "Why"),
            rows[:_MOST_SKIPPED_ROWS],
            note * is_cut,
            is_folded=True,
        )


def facts(title: str, found: Sequence[Fact]) -> Section:
    """Names first: a new folder comes once for every library, and would bury them."""
    rows: list[Row] = [
        (
            [fact.library],
            KINDS[fact.field],
            [fact.value],
            _origin(fact),
            [fact.proof.path],
            [fact.proof.source],
        )
        for fact in sorted(found, key=lambda fact: list(KINDS).index(fact.field))
    ]
    return Section(
        title, ("Library", "Kind", "Value", "Release", "File", "Input"), rows, terminal_columns=4
    )


def _origin(fact: Fact) -> str:
    return label(fact.first) if fact.first else "release not known"
