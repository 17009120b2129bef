"""Make what the user gave into one folder that the loader can be confined to."""

import platform
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from .. import names
from ..catalog.model import WHEEL_FOLDER_FIELDS, Catalog
from ..errors import Error
from ..extract import containers, decoys, layout, tree, wheels, zipped

SYSTEM = "windows" if sys.platform == "win32" else "linux"


def lay_out(toolkit: Path, catalog: Catalog, scratch: Path) -> tuple[Path, list[str]]:
    """The folder to confine the loader to, and the file names of its libraries.

    Names alone decide what is tried, so that a damaged library is a failure in the table.
    """
    if not toolkit.exists():
        raise Error(f"{toolkit} does not exist.")
    packed = sorted(toolkit.glob("*.whl")) if toolkit.is_dir() else [toolkit]
    if any(wheel.suffix != ".whl" for wheel in packed):
        raise Error(
            f"{toolkit} is neither a folder nor a wheel.",
            "Unpack it first, a .run with --extract=DIR.",
        )
    if packed:
        scratch.mkdir()
        paths = [
            path
            for wheel in filter(_is_for_this_machine, packed)
            for path in _install(wheel, catalog, scratch)
        ]
        return scratch, _file_names(paths)
    with containers.naming(toolkit):
        if root := wheels.site_packages(toolkit):
            return root, _file_names(
                member.path for _, members in wheels.installed(root) for member in members
            )
        return toolkit, _file_names(member.path for member in tree.members(toolkit))


def _file_names(paths: Iterable[str]) -> list[str]:
    return [path.rpartition("/")[2] for path in paths if not decoys.find(path)]


def _is_for_this_machine(wheel: Path) -> bool:
    arm = platform.machine().lower() in ("aarch64", "arm64")
    endings = {"windows": ("win_amd64", "win_arm64"), "linux": ("x86_64", "aarch64")}[SYSTEM]
    return wheel.stem.endswith((endings[arm], "-any"))


def _install(wheel: Path, catalog: Catalog, site_packages: Path) -> list[str]:
    """Write only libraries, and only to the folders that the catalog names: the loader would find no others."""
    known = {
        folder
        for entry in catalog.descriptors
        for folder in entry.values(WHEEL_FOLDER_FIELDS[SYSTEM])
    }
    paths = []
    with containers.naming(wheel), wheel.open("rb") as file, zipped.opened(file) as archive:
        if not wheels.is_nvidias(wheels.metadata(archive) or ""):
            return []
        for member in zipped.members(archive):
            folder, _, name = member.path.rpartition("/")
            if member.open and names.is_library_file(name) and ":" not in name:
                paths.append(member.path)
                if (folder := layout.place(folder, SYSTEM, in_wheel=True)[0]) in known:
                    (site_packages / folder).mkdir(parents=True, exist_ok=True)
                    with (
                        member.open() as source,
                        (site_packages / folder / name).open("wb") as target,
                    ):
                        shutil.copyfileobj(source, target)
    return paths
