"""What differs between two releases behind an unchanged name: the symbols."""

from collections.abc import Mapping

from ..model.evidence import RecordKey
from ..model.exports import Exports
from ..model.platform import Platform
from ..model.release import Release
from .sections import Count, Name, Row, Section


def changes(
    exports: Mapping[str, Exports],
    old: Mapping[Platform, Release],
    new: Release,
    most_named: int | None = None,
) -> Section:
    """Name the symbols removed and count those added, where a library was read in both releases.

    A listing shows no symbols, so it is never compared.
    """
    rows: list[Row] = []
    compared: set[Release] = set()
    is_cut = False
    for library, own in exports.items():
        added: set[str] = set()
        removed: set[str] = set()
        for platform in Platform:
            before, after = RecordKey(old[platform], platform), RecordKey(new, platform)
            if before in own.read and after in own.read:
                compared.add(old[platform])
                added |= own.symbols_in(after) - own.symbols_in(before)
                removed |= own.symbols_in(before) - own.symbols_in(after)
        if added or removed:
            named = sorted(removed)[:most_named]
            is_cut |= len(named) < len(removed)
            rows.append(
                (Name(library), Count(len(added), "added"), Count(len(removed), "removed"), named)
            )
    note = (
        f"The first {most_named} of each are named; `ctk-catalog diff` names all." if is_cut else ""
    )
    title = f"Symbols since {' or '.join(map(str, sorted(compared)))}"
    return Section("symbols", title, ("Library", "Added", "Removed", "Removed symbols"), rows, note)
