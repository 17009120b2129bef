"""What an audit reads: binaries, grouped by what they were shipped with."""

import re
from dataclasses import dataclass, field

from ..extract.binaries.contents import Contents
from ..model import names
from .metadata import Metadata

# As auditwheel, delvewheel and PyTorch rename a copy: libcudart-d0da41ae.so.12.
_HASH = re.compile(r"([-.][0-9a-f]{8,64})+(?=\.so|\.dll)", re.IGNORECASE)


def without_hash(name: str) -> str:
    """Return the name that a library had before it was bundled."""
    return _HASH.sub("", name)


@dataclass(frozen=True, eq=False)
class Built:
    """One binary."""

    file: str  # as the report names it
    path: str  # within its input
    contents: Contents

    def answers_to(self, name: str) -> bool:
        """Tell whether this file has the name that others link, perhaps with a full version."""
        own_name = names.canonical(self.path.rpartition("/")[2])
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
