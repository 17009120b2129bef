"""A conda environment, each of whose packages is a bundle of its own; or one unpacked package."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from ...model import names
from ...model.scan import MISSING, Skipped
from ..conda_record import INDEX, CondaRecord
from ..faults import Skip
from . import site_packages, tree
from .member import Bundle, Member, clean, open_file

_RECORDS = "conda-meta"
_FOLDERS_OF_AN_ENVIRONMENT = (_RECORDS, "lib", "Library", "targets")


def find_environment(folder: Path) -> Path | None:
    """Return the environment that *folder* is, or of which it is a folder such as lib/."""
    if os.path.isdir(os.path.join(folder, _RECORDS)):
        return folder
    if os.path.basename(os.path.abspath(folder)) in _FOLDERS_OF_AN_ENVIRONMENT:
        parent = Path(os.path.abspath(folder)).parent
        return parent if (parent / _RECORDS).is_dir() else None
    return None


def is_package(folder: Path) -> bool:
    """Tell whether a folder is a package as conda unpacks it into its cache."""
    return os.path.isfile(os.path.join(folder, INDEX))


def package(folder: Path, name: str) -> Bundle:
    with (folder / INDEX).open("rb") as file:
        record = CondaRecord.read(file, INDEX)
    # Its links lead into other packages, so they are broken until it is installed.
    members = (each for each in tree.members(folder) if not (folder / each.path).is_symlink())
    return record.bundle(name, "", members)


def environment(root: Path, input_name: str) -> Iterator[Bundle]:
    """Yield each of NVIDIA's packages and wheels, and then what was skipped."""
    skipped = []
    links = tree.Links(root)
    for path in sorted((root / _RECORDS).glob("[!.]*.json")):
        with path.open("rb") as file:
            record = CondaRecord.read(file, f"{_RECORDS}/{path.name}")
        reason = record.reason_to_skip()
        if reason is None:
            members = _members(root, record, links)
            yield record.bundle(path.name, ".json", members, is_installed=True)
        elif any(names.is_library_file(each.rpartition("/")[2]) for each in record.files):
            skipped.append(Skipped(path.stem, reason))
    for folder in site_packages.of_environment(root):
        yield from site_packages.bundles(folder, input_name)
    for inner in sorted(root.glob(f"envs/*/{_RECORDS}")):
        reason = "it is an environment of its own; pass it by itself"
        skipped.append(Skipped(f"envs/{inner.parent.name}/", reason, may_be_an_input=True))
    yield Bundle(f"the rest of {input_name}", skipped=tuple(skipped))


def _members(root: Path, record: CondaRecord, links: tree.Links) -> Iterator[Member]:
    for listed in record.files:
        path = clean(listed)
        file = root / path
        if ":" in path:  # on Windows it would name another drive
            continue
        if os.path.isfile(file):
            if links.is_worth_following(file):
                yield Member(path, partial(open_file, str(file)))
        elif names.is_library_file(file.name):
            yield Member(path, _missing)


def _missing() -> IO[bytes]:
    raise Skip(MISSING)
