"""The rules that hold for the entries of ARTIFACT_CATALOG alone."""

from collections.abc import Iterator

from ..model.artifact import FILE_FIELDS, KINDS, Artifact, name_in
from ..model.catalog import Catalog
from .fault import Fault, is_relative


def artifacts_have_a_known_kind_and_packaging(catalog: Catalog) -> Iterator[Fault]:
    for artifact in catalog.artifacts:
        if artifact.kind not in KINDS:
            yield Fault(artifact, f"kind is {artifact.kind!r}, not one of {', '.join(KINDS)}")
        if not (artifact.in_toolkit or artifact.is_separate):
            yield Fault(artifact, f"packaged_with is {artifact.packaged_with!r}, not ctk or other")


def artifacts_of_a_kind_share_no_name_or_marker(catalog: Catalog) -> Iterator[Fault]:
    first_with: dict[tuple[str, str], Artifact] = {}
    for artifact in catalog.artifacts:
        markers = artifact.files if artifact.kind == "header" else ()
        for name in dict.fromkeys(each.lower() for each in (artifact.name, *markers)):
            other = first_with.setdefault((artifact.kind, name), artifact)
            if other is not artifact:
                yield Fault(artifact, f"{name} already belongs to the entry at line {other.line}")


def libraries_of_artifacts_exist(catalog: Catalog) -> Iterator[Fault]:
    for artifact in catalog.artifacts:
        if artifact.library and artifact.library not in catalog.by_name:
            yield Fault(artifact, f"{artifact.library} in library has no descriptor")


def files_belong_to_their_artifact(catalog: Catalog) -> Iterator[Fault]:
    for artifact in catalog.artifacts:
        if artifact.kind == "header" and not artifact.files:
            yield Fault(artifact, "it names no header to be known by")
        has_patterns = artifact.kind in KINDS and KINDS[artifact.kind].patterns
        for system, field in FILE_FIELDS.items():
            for file in artifact.values(field):
                if not is_relative(file):
                    yield Fault(artifact, f"{file!r} in {field} is not a relative path")
                elif has_patterns and name_in(artifact.kind, file, system) != artifact.name.lower():
                    yield Fault(artifact, f"{file} in {field} is not named for it")
