"""Keep the folder of generated files fresh."""

from collections.abc import Mapping
from pathlib import Path

from ...errors import Error
from ...generate import BANNER, PACKAGE, generate
from ...model.catalog import Catalog
from ...model.evidence import Evidence
from ...workspace import disk
from ...workspace.disk import Change


def changes(
    catalog: Catalog, evidence: Evidence, folder: Path, package: str = PACKAGE
) -> list[Change]:
    """Return what makes *folder* fresh."""
    return changes_to(generate(catalog, evidence, package), folder, package)


def changes_to(fresh: Mapping[str, bytes], folder: Path, package: str = PACKAGE) -> list[Change]:
    """Return what puts *fresh* into *folder*. No file of someone else's is replaced or deleted."""
    files: dict[Path, bytes | None] = {}
    for name, data in fresh.items():
        files[folder / name] = data
    present = {*filter(Path.is_file, files), *package_files(folder, package)}
    ours = set(filter(is_generated, present))
    for path in sorted(present - ours):
        # In the package, one banner vouches for the rest: a file that lost its own is only stale.
        is_vouched_for = ours and path.parent != folder
        if path in files and not is_vouched_for:
            cause = f"{path} was not written by ctk-catalog, and would be replaced."
            raise Error(cause, "Move it away first.")
    for path in sorted(ours):
        files.setdefault(path, None)
    return disk.compare(files)


def package_files(folder: Path, package: str) -> list[Path]:
    """Return the files that the generated package holds now, hidden ones aside."""
    entries = folder.joinpath(*package.split(".")).glob("[!.]*")
    return sorted(filter(Path.is_file, entries))


def is_generated(path: Path) -> bool:
    with path.open("rb") as file:
        return BANNER.encode() in file.read(300)
