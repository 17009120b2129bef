"""Decide which release each input is filed under. A name is a claim, and contents are the proof."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import Error
from ..model import claim
from ..model.catalog import Catalog
from ..model.claim import Claim, ClaimKind
from ..model.dating import Dating
from ..model.evidence import Evidence, Row, Sighting
from ..model.package import Package, PackageFormat, major_named
from ..model.release import BuiltFor, Label, Prefix, Release
from ..model.scan import Scan
from ..model.toolkit import PinnedRelease
from .contradictions import first_contradiction, of_versions, stated_release, without_dates

log = logging.getLogger(__name__)


class Filing(NamedTuple):
    """Where one input goes in the evidence, and why."""

    scan: Scan
    labels: tuple[Label, ...]  # several where releases share a component; none if nothing tells
    reason: str
    is_trusted: bool = False  # --trust-release overruled a contradiction
    left_out: str = ""  # why it is not filed under the release that was stated for it
    is_inferred: bool = False  # its labels follow from other inputs, and so are not stored

    @property
    def releases(self) -> list[Release]:
        return [label for label in self.labels if isinstance(label, Release)]

    def dates(self, row: Row, catalog: Catalog) -> bool:
        """Tell whether its labels hold for a file. No release has a separately packaged library."""
        owner = catalog.entry_of(row)
        return bool(self.labels) and not (owner and owner.is_separate and self.releases)

    def sightings(self, catalog: Catalog) -> Iterator[Sighting]:
        """Yield each file with each of its labels."""
        for row in self.scan.rows:
            if not self.dates(row, catalog):
                yield Sighting(None, row)
                continue
            for label in self.labels:
                yield Sighting(label, row._replace(trusted=self.is_trusted))


def file_all(
    scans: Sequence[Scan], catalog: Catalog, evidence: Evidence, trust: bool = False
) -> list[Filing]:
    """Return a filing for each scan. A contradiction is an error, unless *trust* overrules it."""
    toolkits = [scan.toolkit for scan in scans if scan.toolkit]
    rules = _FilingRules(catalog, evidence.dating, toolkits, trust)
    filings = [rules.file(scan) for scan in scans]
    for filing in filings:
        if filing.scan.rows:
            labels = ", ".join(map(str, filing.labels)) or "no release"
            log.info("%s is filed under %s: %s.", filing.scan.place, labels, filing.reason)
    for path in dict.fromkeys(scan.path for scan in scans if scan.is_installed):
        _refuse_if_none_fits([each for each in filings if each.scan.path == path], trust)
    return filings


def _refuse_if_none_fits(environment: Sequence[Filing], trust: bool) -> None:
    """Refuse an environment that has only other releases' packages. Beside its own, it may."""
    with_libraries = [each for each in environment if each.scan.rows]
    left_out = [each for each in with_libraries if each.left_out]
    is_anything_filed = any(each.releases and not each.left_out for each in with_libraries)
    stated = stated_release(environment[0].scan.claims)
    if left_out and stated and not is_anything_filed and not trust:
        raise _refusal(left_out[0].scan, left_out[0].left_out)


def _refusal(scan: Scan, contradiction: str) -> Error:
    if any(each.kind is ClaimKind.FLAG for each in scan.claims):
        fix = "Correct --release, or leave this input out."
    else:
        fix = "Move it out of its folder, or correct the name that is wrong."
    return Error(
        f"{scan.place}: {contradiction}.",
        f"{fix} Nothing was written. To record it as stated anyway, pass --trust-release.",
    )


class _FilingRules(NamedTuple):
    """What the inputs of one run are judged by."""

    catalog: Catalog
    dating: Dating
    toolkits: Sequence[PinnedRelease]  # the cuda-toolkit distributions among the inputs
    trust: bool

    def file(self, scan: Scan) -> Filing:
        """Return an input's filing. Releases share archives, so each manifest counts by itself."""
        if not scan.listed_by:
            return self._file(scan)
        filings = [self._file(scan._replace(claims=scan.claims + each)) for each in scan.listed_by]
        return Filing(
            filings[0].scan,
            labels=tuple(sorted({label for each in filings for label in each.labels})),
            reason="; ".join(dict.fromkeys(each.reason for each in filings)),
            is_trusted=any(each.is_trusted for each in filings),
            left_out=filings[0].left_out,
        )

    def _file(self, scan: Scan) -> Filing:
        if self.catalog.packagings(scan.rows) == {"other"}:
            return _as_separately_packaged(scan)
        rows = []
        for row in scan.rows:
            owner = self.catalog.entry_of(row)
            if owner is None or not owner.is_separate:
                rows.append(row)
        proofs = claim.proofs(rows, scan.package)
        if scan.fetched_for:
            return self._as_fetched(scan, [*scan.claims, *proofs])
        proofs += of_versions(self.dating.known_versions(rows, scan.package))
        claims = without_dates([*scan.claims, *proofs], self.dating)
        for each in dict.fromkeys(claims):
            log.info("%s: %s%s.", scan.place, each, ", as a hint" * (each.kind is ClaimKind.HINT))
        scan = scan._replace(claims=tuple(claims))
        stated = stated_release(claims)
        contradiction = first_contradiction(claims, rows, scan.package, self.dating)
        if contradiction and not self._may_be_left_out(scan, stated):
            if not self.trust:
                raise _refusal(scan, contradiction)
            return _as_trusted(scan, stated, contradiction)
        if stated is None:
            filing = self._by_contents(scan, claims, rows)
            return filing._replace(left_out=self._pinned_otherwise(scan, filing.releases))
        objection = contradiction or self._pinned_otherwise(scan, [_release_of(stated)])
        if objection:
            own_claims = [each for each in claims if each.is_from_contents]
            return self._by_contents(scan, own_claims, rows)._replace(left_out=objection)
        return _as_stated(scan, stated, claims)

    def _may_be_left_out(self, scan: Scan, stated: Claim | None) -> bool:
        """Tell whether an input that does not fit can be a neighbour rather than a mistake."""
        if self.trust or stated is None:
            return False
        if scan.toolkit:  # an environment may hold another major, but one release of each
            return scan.is_installed and scan.toolkit.release.major != _release_of(stated).major
        wheel = _wheel(scan)
        for toolkit in self.toolkits:
            if wheel and toolkit.release == _release_of(stated) and toolkit.lets_pip_take(wheel):
                return True
        # A package of which the catalog knows nothing may well be a separately packaged one.
        is_unknown = scan.package is not None and not any(
            self.catalog.entry_of(row) or self.catalog.reason_left_out(row.name)
            for row in scan.rows
        )
        return scan.is_installed or (is_unknown and stated.kind is not ClaimKind.FLAG)

    def _pinned_otherwise(self, scan: Scan, releases: Sequence[Release]) -> str:
        """Return the objection of a cuda-toolkit beside the wheel that pins another version of it.

        pip installs a newer one wherever the pin is a range.
        """
        package = _wheel(scan)
        is_stated = stated_release(scan.claims) is not None
        if package is None or self.trust or self._pinning(scan) & set(releases):
            return ""
        for toolkit in self.toolkits:
            pins = toolkit.pins_of(package.project)
            if pins and (toolkit.release in releases or not is_stated):
                return f"cuda-toolkit {toolkit.release} pins {min(pins)}, not {package.version}"
        return ""

    def _pinning(self, scan: Scan) -> set[Release]:
        package = _wheel(scan)
        return {each.release for each in self.toolkits if package and each.has_pinned(package)}

    def _as_fetched(self, scan: Scan, claims: list[Claim]) -> Filing:
        for release in scan.fetched_for:
            pin = Claim(release.as_prefix, ClaimKind.METADATA, "the pin of cuda-toolkit")
            # A pin outranks the versions on record, so only the wheel itself can object.
            contradiction = first_contradiction([pin, *claims], [], None, self.dating)
            if contradiction and not self.trust:
                raise _refusal(scan, contradiction)
            if contradiction:
                return _as_trusted(scan, pin, contradiction)._replace(labels=scan.fetched_for)
        return Filing(scan, scan.fetched_for, "pinned by cuda-toolkit")

    def _by_contents(self, scan: Scan, claims: list[Claim], rows: list[Row]) -> Filing:
        """File an input for which nothing states a release outright."""
        firm = [each for each in claims if each.kind is not ClaimKind.HINT]
        if pinning := _allowed(self._pinning(scan), firm):
            return Filing(scan, pinning, "pinned by cuda-toolkit", is_inferred=True)
        for hint in claims:
            if hint.kind is ClaimKind.HINT and self._bear_out(scan, hint, firm, rows):
                reason = f"a number in {hint.by}, with which the contents agree"
                return Filing(scan, (_release_of(hint),), reason)
        if filing := self._by_versions(scan, firm, rows):
            return filing
        if not firm:
            ignored = [each.by for each in claims]
            reason = (
                f"nothing bears out the number in {ignored[0]}" if ignored else "nothing tells it"
            )
            return Filing(scan, (), reason)
        closest = max(firm, key=lambda each: len(each.prefix.numbers))
        return Filing(scan, (), f"{closest}, but nothing tells which release")

    def _by_versions(self, scan: Scan, firm: list[Claim], rows: list[Row]) -> Filing | None:
        """File an input under the releases that have its components' versions, if any has."""
        if known := _allowed(self.dating.releases_of(scan.rows, scan.package), firm):
            return Filing(scan, known, "the evidence has this version of it", is_inferred=True)
        # A name or a version.json that tells the series also tells that the files belong together.
        series = [
            each for each in firm if each.kind is not ClaimKind.LIBRARY and each.prefix.numbers[1:]
        ]
        if scan.package or not series:
            return None
        known = _allowed(self.dating.releases_of_toolkit(rows), firm)
        reason = f"{series[0]}, and the evidence has its components' versions"
        return Filing(scan, known, reason) if known else None

    def _bear_out(self, scan: Scan, hint: Claim, firm: list[Claim], rows: list[Row]) -> bool:
        """Tell whether the contents agree with a hint. Having nothing to say is no agreement."""
        as_a_name = hint._replace(kind=ClaimKind.NAME)
        if first_contradiction([as_a_name, *firm], rows, scan.package, self.dating):
            return False
        if any(each.is_from_contents for each in firm):
            return True
        major = _release_of(hint).major
        return any(self.dating.has_name(row, major) for row in rows)


def _wheel(scan: Scan) -> Package | None:
    return scan.package if scan.package and scan.package.format is PackageFormat.WHEEL else None


def _as_separately_packaged(scan: Scan) -> Filing:
    majors = [major] if (major := major_named(scan.source)) else []
    if scan.package:
        majors += [
            each.prefix.numbers[0] for each in scan.claims if each.kind is ClaimKind.METADATA
        ]
    if not majors:
        return Filing(scan, (), "packaged separately, for a major that its name does not tell")
    return Filing(scan, (BuiltFor(majors[0]),), f"packaged separately, for CUDA {majors[0]}")


def _as_stated(scan: Scan, stated: Claim, claims: Sequence[Claim]) -> Filing:
    release = _release_of(stated)
    agreeing = [each for each in claims if each.prefix.numbers == release.numbers]
    sources = [each.by for each in agreeing if each.kind is not ClaimKind.HINT or each == stated]
    return Filing(scan, (release,), f"by {' and '.join(dict.fromkeys(sources))}")


def _as_trusted(scan: Scan, stated: Claim | None, contradiction: str) -> Filing:
    labels = (_release_of(stated),) if stated else ()
    return Filing(scan, labels, f"by --trust-release, although {contradiction}", is_trusted=True)


def _allowed(releases: set[Release], claims: Sequence[Claim]) -> tuple[Release, ...]:
    """Return those of *releases* that lie in every major or series that is claimed."""
    prefixes = [Prefix(each.prefix.numbers[:2]) for each in claims]
    return tuple(each for each in sorted(releases) if all(p.matches(each) for p in prefixes))


def _release_of(exact: Claim) -> Release:
    release = exact.prefix.release
    assert release is not None
    return release
