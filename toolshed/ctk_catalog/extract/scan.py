"""Make a Scan of any container's members: drop the decoys and read the rest."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, NamedTuple

from .. import names, releases
from ..evidence import Binary
from ..releases import Release
from ..text import decode
from . import decoys, layout
from .member import MAX_METADATA_BYTES, Header, Member, Skip, Unreadable

EMPTY, BROKEN_LINK, NOT_A_BINARY = "an empty file", "a broken link", "not an ELF or PE file"
# Installers do hold such files. Whether one is a harm depends on whose name it has, which the plan knows.
DAMAGED = (EMPTY, BROKEN_LINK, NOT_A_BINARY)
MALFORMED_NAME = "not a well-formed library name"
VERSION_FILE = re.compile(r"(builds/|CUDAToolkit/)?version\.json")
_LINKER_SCRIPT = re.compile(rb"\A\s*/\*|\b(INPUT|GROUP|OUTPUT_FORMAT)\s*\(")


@dataclass(frozen=True)
class Scan:
    source: str  # the input's name, without its folder
    releases: tuple[
        Release, ...
    ]  # several where one wheel serves several; none where it cannot be told
    binaries: tuple[Binary, ...]
    skipped: tuple[tuple[str, str], ...]  # path and reason
    path: str = ""  # as the user gave it, for messages


class Missing(NamedTuple):
    """A pinned wheel that could not be downloaded."""

    release: Release
    platform: str
    pin: str
    reason: str


def scan(
    source: str, members: Iterable[Member], in_wheel: bool = False, archive_name: str = ""
) -> Scan:
    headers: dict[str, Header | None] = {}
    skipped: dict[str, str] = {}
    release = releases.in_name(archive_name)
    for member in members:
        if VERSION_FILE.fullmatch(member.path):
            release = _release_in_version_file(member) or release
        elif not (
            member.path.endswith("/") or names.is_library_file(member.path.rpartition("/")[2])
        ):
            continue
        elif decoy := decoys.find(member.path):
            skipped[decoy[0]] = decoy[1]
        else:
            try:
                headers[member.path] = _read(member)
            except Skip as skip:
                skipped[member.path] = str(skip)
    dlls = (path for path in (*headers, *skipped) if names.system_of(path) == "windows")
    for path, top in decoys.outside_components(dlls).items():
        headers.pop(path, None)
        skipped.pop(path, None)
        skipped[top] = "not a toolkit component"
    binaries = _binaries(headers, source, in_wheel, archive_name or source)
    return Scan(source, (release,) if release else (), binaries, tuple(sorted(skipped.items())))


def _read(member: Member) -> Header | None:
    file_name = member.path.rpartition("/")[2]
    system = names.system_of(file_name)
    if member.open is None and system == "linux":
        raise Skip("only listed, and a SONAME has to be read")
    header = None
    if member.open:
        with member.open() as file:
            try:
                header = _header(file, system)
            except Unreadable as error:
                fix = "Download or unpack it again."
                raise Unreadable(f"has a corrupt library, {member.path}: {error}.", fix) from error
    name = header.soname or file_name if header else file_name
    if names.stem(name) is None or names.system_of(name) != system:
        raise Skip(
            MALFORMED_NAME if name == file_name else f"{MALFORMED_NAME}: its SONAME is {name}"
        )
    if name != file_name and (decoy := decoys.find(name)):
        raise Skip(decoy[1])
    return header


def _header(file: IO[bytes], system: str) -> Header:
    start = file.read(512)
    if system == "linux":
        from . import elf

        if start.startswith(elf.MAGIC):
            return elf.read(file)
    else:
        from . import pe

        if start.startswith(pe.MAGIC):
            return pe.read(file)
    raise Skip(
        "a linker script" if _LINKER_SCRIPT.search(start) else NOT_A_BINARY if start else EMPTY
    )


def _binaries(
    headers: dict[str, Header | None], source: str, in_wheel: bool, archive_name: str
) -> tuple[Binary, ...]:
    places = {}
    for path in headers:
        folder, _, file = path.rpartition("/")
        places[path] = (*layout.place(folder, names.system_of(file), in_wheel), file)
    installed = {f"{folder}/{file}".lower() for folder, _, file in places.values()}
    binaries: dict[tuple[str, str, str], Binary] = {}
    for path, (folder, kind, file) in sorted(places.items()):
        if header := headers[path]:
            needed = tuple(sorted(set(header.needed)))
            binary = Binary(header.soname or file, file, folder, kind, header.arch, needed, source)
        else:
            arch = layout.listed_arch(
                path, archive_name, layout.has_x64_twin(folder, file, installed)
            )
            binary = Binary(file, file, folder, kind, arch, None, source)
        # A wheel has copies where a toolkit has links. The one with the library's own name stands for them all.
        key = (binary.name, binary.folder, binary.arch)
        if key not in binaries or binary.file == binary.name:
            binaries[key] = binary
    return tuple(binaries[key] for key in sorted(binaries))


def _release_in_version_file(member: Member) -> Release | None:
    if member.open is None:
        return None
    with member.open() as file:
        text = decode(file.read(MAX_METADATA_BYTES))
    try:
        # Some toolkits give a date here, like 11.8.20220929, which names no release.
        return releases.in_name(json.loads(text)["cuda"]["version"])
    except (KeyError, TypeError):
        return None
    except (ValueError, RecursionError) as error:
        raise Unreadable(
            f"has a {member.path} that is not JSON: {error}.", "Unpack it again."
        ) from error
