"""Facts as rows of a report."""

from collections.abc import Iterable, Sequence

from ..model.catalog import Catalog
from ..model.evidence import Sighting
from ..model.facts import Fact, gather
from ..plan.merge import lacking, oldest_first
from .sections import Name, Row, Section

# What a report calls each field's values. Names come first, since a new folder comes once for
# every library and would bury them.
KINDS = {
    "linux_sonames": "SONAME",
    "windows_dlls": "DLL",
    "linux_files": "Linux file",
    "windows_files": "Windows file",
    "dependencies": "dependency",
    "site_packages_linux": "Linux folder",
    "site_packages_windows": "Windows folder",
    "site_packages_windows_arm64": "Windows Arm64 folder",
    "windows_arches": "Windows processor",
}


def rank(fact: Fact) -> int:
    """Return the place of a fact's kind in a report."""
    return list(KINDS).index(fact.field)


def noun(fact: Fact) -> str:
    """Return what a sentence calls a fact: a name, a folder, a dependency or a processor."""
    kind = KINDS[fact.field].split()[-1]
    return "name" if kind in ("SONAME", "DLL", "file") else kind


def section(key: str, title: str, facts: Iterable[Fact]) -> Section:
    """Return a table of facts, each with the file that proves it."""
    rows: list[Row] = []
    for fact in sorted(facts, key=rank):
        release = str(fact.first or "release not known")
        proof = (Name(fact.proof.path), Name(fact.proof.source))
        rows.append((Name(fact.library), KINDS[fact.field], Name(fact.value), release, *proof))
    heading = ("Library", "Kind", "Value", "Release", "File", "Input")
    return Section(key, title, heading, rows, terminal_columns=4)


def kept_out(catalog: Catalog, seen: Sequence[Sighting], shown: Sequence[Sighting]) -> Section:
    """Return what the inputs showed, and the catalog's lower limit kept out of it."""
    too_old = []
    if catalog.oldest_release:
        too_old = lacking(catalog, gather(catalog.without_limit(), oldest_first(seen)))
    if too_old:
        within = gather(catalog, shown)
        too_old = [fact for fact in too_old if fact.key not in within]
    title = f"Kept out of the catalog, which begins at {catalog.oldest_release}"
    note = "The evidence has them. OLDEST_RELEASE in the catalog is the limit."
    return section("kept_out", title, too_old)._replace(note=note)
