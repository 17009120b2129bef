"""Make a Scan of any container's members: drop the decoys and read the rest."""

import json
from pathlib import Path

from ..model import names
from ..model.binary import Binary
from ..model.platform import System
from ..model.release import Release
from ..model.scan import MALFORMED_NAME, Scan, Skipped
from ..text import decode
from . import binaries, containers, decoys, layout
from .binaries.header import Header
from .containers.member import Bundle, Member
from .faults import Skip, Unreadable, naming
from .jobs import Advance, unwatched
from .limits import MAX_METADATA_BYTES
from .wheels import Toolkit

# Each library's header, by its path in the container. One that is only listed has none.
_Headers = dict[str, Header | None]


def read(path: Path, advance: Advance = unwatched) -> list[Scan]:
    """Return a scan for each bundle in a file or folder, with the release that it states."""
    with naming(path):
        return [_scan(bundle, path) for bundle in containers.bundles(path, advance)]


def read_toolkit(wheel: Path) -> Toolkit:
    """Return the pins of a cuda-toolkit wheel."""
    with naming(wheel):
        metadata = [bundle.wheel_metadata for bundle in containers.bundles(wheel)]
        return Toolkit.parse(metadata[0])


def _scan(bundle: Bundle, input_path: Path) -> Scan:
    headers: _Headers = {}
    skipped = {each.path: each for each in bundle.skipped}
    release = Release.in_name(bundle.archive_name)
    for member in bundle.members:
        if layout.VERSION_FILE.fullmatch(member.path):
            release = _release_in_version_file(member) or release
        elif member.name and not names.is_library_file(member.name):
            continue
        elif decoy := decoys.find(member.path):
            skipped[decoy.path] = decoy
        else:
            try:
                headers[member.path] = _read_library(member)
            except Skip as skip:
                skipped[member.path] = Skipped(member.path, str(skip))
    dlls = [path for path in (*headers, *skipped) if names.is_dll(path)]
    for path, top_folder in decoys.outside_components(dlls).items():
        headers.pop(path, None)
        skipped.pop(path, None)
        skipped[top_folder.path] = top_folder
    return Scan(
        source=bundle.source,
        binaries=_binaries(headers, bundle),
        skipped=tuple(sorted(skipped.values())),
        releases=(release,) if release else bundle.releases,
        path=str(input_path),
    )


def _read_library(member: Member) -> Header | None:
    system = names.system_of(member.name)
    header = _header(member, system)
    name = member.name
    if header and header.soname:
        name = header.soname
    if names.stem(name) is None or names.system_of(name) != system:
        detail = "" if name == member.name else f": its SONAME is {name}"
        raise Skip(MALFORMED_NAME + detail)
    if name != member.name and (decoy := decoys.find(name)):
        raise Skip(decoy.reason)
    return header


def _header(member: Member, system: System) -> Header | None:
    if member.open is None:
        if system is System.LINUX:
            raise Skip("only listed, and a SONAME has to be read")
        return None
    with member.open() as file:
        try:
            return binaries.read_header(file, system)
        except Unreadable as error:
            cause = f"has a corrupt library, {member.path}: {error}."
            raise Unreadable(cause, "Download or unpack it again.") from error


def _binaries(headers: _Headers, bundle: Bundle) -> tuple[Binary, ...]:
    installed_folders = {}
    installed_paths = set()
    for path in headers:
        folder, _, file = path.rpartition("/")
        folder = layout.installed_folder(folder, names.system_of(file), bundle.layout)
        installed_folders[path] = folder
        installed_paths.add(f"{folder}/{file}".lower())
    found: dict[tuple[str, str, str], Binary] = {}
    for path, folder in sorted(installed_folders.items()):
        packed_folder, _, file = path.rpartition("/")
        if header := headers[path]:
            name, arch = header.soname or file, header.arch
            needed = tuple(sorted(set(header.needed)))
        else:
            has_x64_twin = f"{folder}/x64/{file}".lower() in installed_paths
            archive_name = bundle.archive_name or bundle.source
            name, arch = file, layout.listed_arch(packed_folder, archive_name, has_x64_twin)
            needed = None
        # A wheel has copies where a toolkit has links. The one with the library's name is kept.
        if (name, folder, arch) not in found or file == name:
            binary = Binary(name, file, folder, bundle.layout, arch, needed, bundle.source)
            found[name, folder, arch] = binary
    return tuple(found[key] for key in sorted(found))


def _release_in_version_file(member: Member) -> Release | None:
    if member.open is None:
        return None
    with member.open() as file:
        text = decode(file.read(MAX_METADATA_BYTES))
    try:
        # Some toolkits give a date here, like 11.8.20220929, which names no release.
        return Release.in_name(json.loads(text)["cuda"]["version"])
    except (KeyError, TypeError):
        return None
    except (ValueError, RecursionError) as error:
        cause = f"has a {member.path} that is not JSON: {error}."
        raise Unreadable(cause, "Unpack it again.") from error
