"""What a wheel's metadata says, packed or installed: whose it is, and which toolkit release pins it."""

import csv
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import releases
from ..releases import Release
from ..text import decode
from . import tree
from .member import MAX_METADATA_BYTES, Member, Unreadable

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_BY_NVIDIA = re.compile(
    r"^(name: *nvidia|(author|maintainer)(-email)?:.*nvidia)", re.IGNORECASE | re.MULTILINE
)
_MARKERS = {
    "linux-x86_64": {"sys_platform": "linux", "platform_machine": "x86_64"},
    "linux-aarch64": {"sys_platform": "linux", "platform_machine": "aarch64"},
    "windows-x86_64": {"sys_platform": "win32", "platform_machine": "AMD64"},
    "windows-aarch64": {"sys_platform": "win32", "platform_machine": "ARM64"},
}


@dataclass(frozen=True)
class Toolkit:
    """One version of the cuda-toolkit distribution, which holds nothing but pins."""

    release: Release
    pins: dict[str, list[str]]  # by platform; like nvidia-cublas==13.2.1.1.*

    @classmethod
    def parse(cls, metadata: str) -> "Toolkit":
        from packaging.requirements import InvalidRequirement, Requirement

        if (release := releases.in_name("".join(_fields(metadata, "Version")))) is None:
            raise Unreadable("has cuda-toolkit metadata that names no release.")
        try:
            requirements = [Requirement(line) for line in _fields(metadata, "Requires-Dist")]
        except InvalidRequirement as error:
            raise Unreadable("has cuda-toolkit metadata whose pins do not parse.") from error
        extras = ("", *_fields(metadata, "Provides-Extra"))
        pins: dict[str, set[str]] = defaultdict(set)
        for requirement in requirements:
            # Where a range is allowed, the release's own version is its lower bound.
            versions = [
                specifier.version
                for specifier in requirement.specifier
                if specifier.operator in ("==", ">=")
            ]
            marker = requirement.marker
            for platform, environment in _MARKERS.items():
                # Markers from before Windows on Arm say only "win32".
                if platform == "windows-aarch64" and "ARM64" not in str(marker):
                    continue
                if not marker or any(
                    marker.evaluate({**environment, "extra": extra}) for extra in extras
                ):
                    pins[platform].update(f"{requirement.name}=={version}" for version in versions)
        return cls(
            release, {platform: sorted(pins[platform]) for platform in _MARKERS if pins[platform]}
        )

    def has_pinned(self, source: str) -> bool:
        """Whether the wheel or .dist-info folder of that name belongs to this release."""
        project, version, *_ = (*source.removesuffix(".dist-info").split("-"), "")
        pin = f"{project.replace('_', '-').lower()}=={version}."
        return any(
            pin.startswith(own.removesuffix(".*") + ".")
            for pins in self.pins.values()
            for own in pins
        )


def metadata(archive: zipfile.ZipFile) -> str | None:
    """None unless the archive is a wheel."""
    for name in filter(_METADATA.fullmatch, archive.namelist()):
        with archive.open(name) as file:
            return decode(file.read(MAX_METADATA_BYTES))
    return None


def is_nvidias(metadata: str) -> bool:
    """Other projects' wheels carry private copies, whose folders must not become places to search."""
    return _BY_NVIDIA.search(metadata.partition("\n\n")[0]) is not None


def site_packages(folder: Path) -> Path | None:
    """The site-packages that *folder* is, stands for as a virtual environment, or lies in as nvidia/."""
    if (folder / "pyvenv.cfg").is_file():
        return [*folder.glob("lib/*/site-packages"), *folder.glob("Lib/site-packages"), folder][0]
    if _is_site_packages(folder):
        return folder
    parent = folder.resolve().parent
    return parent if folder.resolve().name == "nvidia" and _is_site_packages(parent) else None


def installed_toolkits(folder: Path) -> list[Toolkit]:
    return [
        Toolkit.parse(decode(file.read_bytes()))
        for file in folder.glob("cuda_toolkit-*.dist-info/METADATA")
    ]


def installed(folder: Path) -> Iterator[tuple[str | None, list[Member]]]:
    """NVIDIA's files in a site-packages folder, by the .dist-info that owns them."""
    owners = {}
    for record in sorted(folder.glob("*.dist-info/RECORD")):
        description = record.with_name("METADATA")
        if description.is_file() and is_nvidias(decode(description.read_bytes())):
            rows = csv.reader(decode(record.read_bytes()).splitlines())
            owners.update({row[0]: record.parent.name for row in rows if row})
    groups = defaultdict(list)
    for top in sorted({"nvidia", *(path.partition("/")[0] for path in owners)}):
        if top.isidentifier() and (folder / top).is_dir():
            for member in tree.members(folder / top, f"{top}/"):
                groups[owners.get(member.path)].append(member)
    yield from groups.items()


def _is_site_packages(folder: Path) -> bool:
    entries = [entry.name for entry in folder.iterdir()]
    by_name = folder.resolve().name in ("site-packages", "dist-packages")
    is_unzipped = entries == ["nvidia"] and any(folder.glob("nvidia/*/*/"))
    return by_name or is_unzipped or any(name.endswith(".dist-info") for name in entries)


def _fields(metadata: str, name: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"^{name}:(.*)", metadata, re.MULTILINE)]
