"""What a wheel's metadata says: whose it is, and which wheels a toolkit release pins."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from ..errors import Error
from ..model.package import Package, Pin, wheel_named
from ..model.platform import Platform
from ..model.release import Release
from ..model.toolkit import Toolkit
from .faults import Unreadable

if TYPE_CHECKING:
    from packaging.markers import Marker

_BY_NVIDIA = re.compile(
    r"^(name: *nvidia|(author|maintainer)(-email)?:.*nvidia)", re.IGNORECASE | re.MULTILINE
)
_IS_TOOLKIT = re.compile(r"^name: *cuda[-_]toolkit\s*$", re.IGNORECASE | re.MULTILINE)


def is_nvidias(metadata: str) -> bool:
    """Other projects' wheels carry private copies, whose folders are no places to search."""
    headers = metadata.partition("\n\n")[0]
    return bool(_BY_NVIDIA.search(headers) or _IS_TOOLKIT.search(headers))


def package(metadata: str) -> Package | None:
    """Return the project and the version that the metadata states."""
    headers = metadata.partition("\n\n")[0]
    name, version = "".join(_fields(headers, "Name")), "".join(_fields(headers, "Version"))
    return wheel_named(f"{name.replace('-', '_')}-{version}.dist-info") if name else None


def tags(description: str) -> str:
    """Return the platform tags in the text of a .dist-info/WHEEL file."""
    return " ".join(_fields(description, "Tag"))


def recorded_paths(record: str) -> list[str]:
    """Return the paths in the text of a RECORD file. The csv module fails on a stray quote."""
    paths = []
    for line in filter(None, record.splitlines()):
        path = line.rsplit(",", 2)[0]
        paths.append(path.strip('"').replace("\\", "/"))
    return paths


def toolkit(metadata: str) -> Toolkit | None:
    """Return the pins in the metadata, if it is that of the cuda-toolkit distribution."""
    if not _IS_TOOLKIT.search(metadata):
        return None
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        version = "".join(_fields(metadata, "Version"))
        release = Release.parse(version.partition(".post")[0])
        requirements = [Requirement(line) for line in _fields(metadata, "Requires-Dist")]
    except Error as error:
        raise Unreadable("has cuda-toolkit metadata that names no release.") from error
    except InvalidRequirement as error:
        raise Unreadable("has cuda-toolkit metadata whose pins do not parse.") from error
    extras = ["", *_fields(metadata, "Provides-Extra")]
    pins: dict[Platform, set[Pin]] = defaultdict(set)
    ranged = set()
    for requirement in requirements:
        # Where a range is allowed, the release's own version is its lower bound.
        bounds = [each for each in requirement.specifier if each.operator in ("==", ">=")]
        if any(each.operator == ">=" for each in bounds):
            ranged.add(requirement.name)
        for platform in Platform:
            if _applies(requirement.marker, platform, extras):
                pins[platform].update(Pin(requirement.name, each.version) for each in bounds)
    in_order = {each: sorted(pins[each], key=str) for each in Platform if pins[each]}
    return Toolkit(release, in_order, frozenset(ranged))


def _applies(marker: "Marker | None", platform: Platform, extras: list[str]) -> bool:
    # Markers from before Windows on Arm say only "win32".
    if platform is Platform.WINDOWS_AARCH64 and "ARM64" not in str(marker):
        return False
    if marker is None:
        return True
    return any(marker.evaluate({**platform.marker_environment, "extra": each}) for each in extras)


def _fields(metadata: str, name: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"^{name}:(.*)", metadata, re.MULTILINE)]
