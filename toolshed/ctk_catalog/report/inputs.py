"""Tell which release each input was filed under and why, and what was not read."""

from collections import defaultdict
from collections.abc import Sequence

from ..model.catalog import Catalog
from ..model.scan import Missing, Skipped
from ..plan.filing import Filing
from .sections import Name, Row, Section

_MOST_SKIPPED_ROWS = 200  # GitHub takes 65,536 characters for a body
_MOST_NAMED_ON_A_LINE = 4


def explanation(filing: Filing) -> str:
    """Return why an input was filed as it was."""
    if filing.left_out:
        return f"{filing.reason}; left out of the release around it, since {filing.left_out}"
    return filing.reason


def filed_under(filing: Filing) -> str:
    return ", ".join(map(str, filing.labels)) or "not known"


def table(filings: Sequence[Filing]) -> Section:
    rows: list[Row] = []
    for filing in _with_files(filings):
        scan = filing.scan
        platforms = sorted({binary.platform.value for binary in scan.rows})
        labels = [str(label) for label in filing.labels]
        why = Name(explanation(filing))
        rows.append((Name(scan.source), labels, why, platforms, len(scan.binaries)))
    heading = ("Input", "Releases", "Why", "Platforms", "Libraries")
    return Section("inputs", "Inputs", heading, rows, is_folded=True)


def lines(filings: Sequence[Filing]) -> list[str]:
    """Return a line for each input. The wheels that --pypi fetched share one."""
    found = []
    for (labels, why), sources in _grouped(filings).items():
        found += [f"{source}: release {labels} ({why})" for source in sources]
    return found


def one_line(filings: Sequence[Filing]) -> str:
    groups = _grouped(filings).items()
    return "; ".join(f"{_some(sources)}: release {to} ({why})" for (to, why), sources in groups)


def trusted(filings: Sequence[Filing]) -> Section:
    rows: list[Row] = []
    for filing in _with_files(filings):
        if filing.is_trusted:
            rows.append((Name(filing.scan.source), filed_under(filing), Name(filing.reason)))
    title = "Recorded on trust, against their contents"
    return Section("trusted", title, ("Input", "Release", "Why"), rows, is_decision=True)


def not_read(filings: Sequence[Filing]) -> Section:
    """List what the user may have meant as an input, and what gave no library."""
    unread = set()
    for filing in filings:
        unread.update([each for each in filing.scan.skipped if each.may_be_an_input])
    return _skipped_table("not_read", "Not read", unread, is_folded=False)


def unread(title: str, reason_heading: str, missing: Sequence[Missing]) -> Section:
    platforms = defaultdict(list)
    for each in missing:
        platforms[each.release, str(each.pin), each.reason].append(each.platform.value)
    rows: list[Row] = []
    for (release, pin, reason), on in sorted(platforms.items()):
        rows.append((str(release), Name(pin), on, Name(reason)))
    heading = ("Release", "Pin", "Platforms", reason_heading)
    return Section("unread", title, heading, rows, is_decision=True, terminal_columns=3)


def skipped(catalog: Catalog, filings: Sequence[Filing]) -> Section:
    found = set()
    for filing in filings:
        found.update([each for each in filing.scan.skipped if not each.may_be_an_input])
        for name in {binary.name for binary in filing.scan.binaries}:
            if not catalog.owner(name) and (reason := catalog.reason_left_out(name)):
                found.add(Skipped(name, f"left out: {reason}"))
    return _skipped_table("skipped", "Decoys and other skipped files", found, is_folded=True)


def _skipped_table(key: str, title: str, found: set[Skipped], is_folded: bool) -> Section:
    in_order = sorted(found, key=lambda each: (each.reason, each.path))
    rows: list[Row] = []
    for each in in_order[:_MOST_SKIPPED_ROWS]:
        rows.append((Name(each.path), Name(each.reason)))
    note = ""
    if len(found) > len(rows):
        note = f"The first {len(rows)} of {len(found)}; `ctk-catalog scan` shows all."
    return Section(key, title, ("Path", "Why"), rows, note, is_folded=is_folded)


def _with_files(filings: Sequence[Filing]) -> list[Filing]:
    found = [filing for filing in filings if filing.scan.rows]
    return sorted(found, key=lambda filing: filing.scan.source)


def _grouped(filings: Sequence[Filing]) -> dict[tuple[str, str], list[str]]:
    """Return the names of the inputs, by where they were filed and why."""
    named = defaultdict(list)
    fetched: dict[tuple[str, str], int] = defaultdict(int)
    for filing in _with_files(filings):
        group = (filed_under(filing), explanation(filing))
        if filing.scan.fetched_for or filing.scan.follows is not None:
            fetched[group] += 1
        else:
            named[group].append(filing.scan.source)
    for group, count in fetched.items():
        named[group].append("1 wheel" if count == 1 else f"{count} wheels")
    return named


def _some(sources: Sequence[str]) -> str:
    if len(sources) <= _MOST_NAMED_ON_A_LINE:
        return ", ".join(sources)
    return f"{sources[0]} and {len(sources) - 1} more"
