"""What an audit reads: binaries, grouped by what they were shipped with."""

import re
from dataclasses import dataclass, field

from ..extract.binaries.contents import Contents
from ..model import names
from .metadata import Metadata

# As auditwheel, delvewheel and PyTorch rename a copy: libcudart-d0da41ae.so.12.
_HASH = re.compile(r"([-.][0-9a-f]{8,64})+(?=\.so|\.dll)", re.IGNORECASE)


# NVIDIA's own names. Those that a library shares with others, like nvblas's dgemm_, prove nothing.
_LIKE_NVIDIAS = re.compile(r"_*(cu|nv|npp)")


def untagged_cuda_names(contents: Contents) -> list[str]:
    """Return the imports that name no library, and that a toolkit library may well supply."""
    untagged = [each.name for each in contents.imports if not (each.library or each.is_weak)]
    return list(filter(_LIKE_NVIDIAS.match, untagged))


def without_hash(name: str) -> str:
    """Return the name that a library had before it was bundled."""
    return _HASH.sub("", name)


@dataclass(frozen=True, eq=False)
class Built:
    """One binary."""

    file: str  # as the report names it
    path: str  # within its input
    contents: Contents

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def answers_to(self, name: str) -> bool:
        """Tell whether this file has the name that others link, perhaps with a full version."""
        own_name = names.canonical(self.name)
        return f"{own_name}.".startswith(f"{names.canonical(name)}.")


@dataclass(frozen=True)
class Package:
    """The binaries of one wheel, packed or installed; or those of an input that no wheel owns."""

    binaries: list[Built] = field(default_factory=list)
    metadata: Metadata | None = None

    def copies_of(self, name: str, user: Built) -> list[Built]:
        """Return the package's own copies of a library that *user* links.

        Outside a wheel, nothing says that a neighbour is meant for it, unless it was renamed.
        """
        if self.metadata is None and without_hash(name) == name:
            return []
        platform = user.contents.platform
        same_platform = [each for each in self.binaries if each.contents.platform is platform]
        return [each for each in same_platform if each.answers_to(name)]
