"""Facts as rows of a report."""

from collections.abc import Iterable

from ..model.facts import Fact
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


def section(key: str, title: str, facts: Iterable[Fact]) -> Section:
    """Return a table of facts, each with the file that proves it."""
    rows: list[Row] = []
    for fact in sorted(facts, key=rank):
        release = str(fact.first or "release not known")
        proof = (Name(fact.proof.path), Name(fact.proof.source))
        rows.append((Name(fact.library), KINDS[fact.field], Name(fact.value), release, *proof))
    heading = ("Library", "Kind", "Value", "Release", "File", "Input")
    return Section(key, title, heading, rows, terminal_columns=4)
