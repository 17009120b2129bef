"""`ctk-catalog init`: start a workspace from the one that ships with the tool."""

from pathlib import Path

from ..errors import Error
from ..targets.own import generated
from ..workspace import CATALOG, Workspace, disk
from .transaction import Outcome

_FOLDED = (
    b"catalog/releases/** linguist-generated",
    b"catalog/symbols/** linguist-generated",
    b"generated/** linguist-generated",
)


def init(folder: Path) -> Outcome:
    root = folder.resolve()
    if (root / CATALOG).exists():
        raise Error(f"{folder / CATALOG} already exists.", "`update-catalog` works on it as it is.")
    shipped = Workspace.shipped()
    originals = [
        *shipped.path.parent.glob("[!.]*.toml"),
        *sorted(shipped.path.parent.glob("symbols/*.txt")),
        *sorted(shipped.path.parent.glob("releases/*.json")),
        shipped.path,  # last, since its presence marks a finished workspace
    ]
    files = {}
    for original in originals:
        copy = root / CATALOG.parent / original.relative_to(shipped.path.parent)
        files[copy] = original.read_bytes()
    copies = disk.compare(files)
    for change in copies:
        if change.old is not None:
            cause = f"{change.path} already exists, and would be replaced."
            raise Error(cause, "Start in an empty folder.")
    loader = generated.changes(shipped.catalog, shipped.evidence, root / "generated")
    planned = [*_to_attributes(root / ".gitattributes"), *loader, *copies]
    disk.write(planned)
    return Outcome(root, planned)


def _to_attributes(path: Path) -> list[disk.Change]:
    """Return the change that makes a review fold what the tool writes. Other lines stay."""
    lines = (disk.content(path) or b"").splitlines()
    lacking = [line for line in _FOLDED if line not in lines]
    return disk.compare({path: b"\n".join([*lines, *lacking, b""])}) if lacking else []
