"""Make what the user gave into one folder that the loader can be confined to."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ..errors import Error
from ..extract import containers, decoys, layout
from ..extract.containers import site_packages
from ..extract.containers.member import Member
from ..extract.faults import naming
from ..model import names
from ..model.binary import Layout
from ..model.catalog import Catalog
from ..model.entry import WHEEL_FOLDER_FIELDS
from ..model.platform import Platform


class LaidOut(NamedTuple):
    root: Path
    # Names alone decide what is tried, so that a damaged library is a failure in the table.
    file_names: list[str]


def lay_out(toolkit: Path, catalog: Catalog, scratch: Path) -> LaidOut:
    """Return the toolkit as a folder. Wheels are installed into *scratch*."""
    if not toolkit.exists():
        raise Error(f"{toolkit} does not exist.")
    wheels = sorted(toolkit.glob("*.whl")) if toolkit.is_dir() else [toolkit]
    if any(wheel.suffix != ".whl" for wheel in wheels):
        fix = "Unpack it first, a .run with --extract=DIR."
        raise Error(f"{toolkit} is neither a folder nor a wheel.", fix)
    if not wheels:
        with naming(toolkit):
            root = site_packages.find(toolkit) or toolkit
            return LaidOut(root, _file_names(containers.members(toolkit)))
    scratch.mkdir()
    members = []
    for wheel in filter(_is_for_this_machine, wheels):
        members += _install(wheel, catalog, scratch)
    return LaidOut(scratch, _file_names(members))


def _file_names(members: Iterable[Member]) -> list[str]:
    return [member.name for member in members if not decoys.find(member.path)]


def _is_for_this_machine(wheel: Path) -> bool:
    try:
        _, _, _, tags = parse_wheel_filename(wheel.name)
    except InvalidWheelFilename as error:
        raise Error(f"{wheel} is not named as a wheel is.", "Give it back its name.") from error
    host = Platform.host()
    usable = {"any", f"linux_{host.arch}", *host.wheel_tags}
    return any(tag.platform in usable for tag in tags)


def _install(wheel: Path, catalog: Catalog, target: Path) -> list[Member]:
    """Write only libraries, and only to the folders that the catalog names. Return them all."""
    system = Platform.host().system
    known_folders: set[str] = set()
    for descriptor in catalog.descriptors:
        known_folders.update(descriptor.values(WHEEL_FOLDER_FIELDS[system]))
    libraries = []
    with naming(wheel):
        for member in containers.members(wheel):
            # On Windows a colon would name a drive or a hidden stream.
            if not member.open or not names.is_library_file(member.name) or ":" in member.name:
                continue
            libraries.append(member)
            folder = layout.installed_folder(member.folder, system, Layout.WHEEL)
            if folder in known_folders:
                (target / folder).mkdir(parents=True, exist_ok=True)
                with member.open() as source, (target / folder / member.name).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    return libraries
