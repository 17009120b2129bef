"""The tuples that a catalog file assigns."""

from typing import NamedTuple

from ..model.artifact import Artifact
from ..model.catalog import Descriptor
from ..model.entry import Entry


class Table(NamedTuple):
    variable: str
    spec: str  # the file's class for its entries
    entry_type: type[Entry]
    required: tuple[str, ...]  # the fields that each entry must give


LIBRARIES = Table("DESCRIPTOR_CATALOG", "DescriptorSpec", Descriptor, ("name", "packaged_with"))
ARTIFACTS = Table("ARTIFACT_CATALOG", "ArtifactSpec", Artifact, ("name", "packaged_with", "kind"))
