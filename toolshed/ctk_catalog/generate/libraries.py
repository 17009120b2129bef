"""Join the catalog's policy with the evidence's CUDA majors, as the arguments of the runtime's Library."""

from collections import defaultdict

from .. import names
from ..catalog.model import ANCHOR_FIELDS, NAME_FIELDS, WHEEL_FOLDER_FIELDS, Catalog, Descriptor
from ..evidence import Evidence, sightings


def by_system(catalog: Catalog, evidence: Evidence) -> dict[str, list[dict[str, object]]]:
    shipped = _Shipped(catalog, evidence)
    return {
        system: [_arguments(descriptor, system, shipped) for descriptor in catalog.descriptors]
        for system in NAME_FIELDS
    }


class _Shipped:
    """The CUDA majors that each name, wheel folder and pip project was seen with."""

    def __init__(self, catalog: Catalog, evidence: Evidence) -> None:
        self.names: dict[str, set[int]] = defaultdict(set)
        self.folders: dict[tuple[str, str, str], set[int]] = defaultdict(set)
        self.projects: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for release, binary in sightings(evidence):
            self.names[names.canonical(binary.name)].add(release[0])
            if binary.layout == "wheel" and (owner := catalog.owner(binary.name)):
                system = binary.system
                self.folders[owner.name, system, binary.folder.lower()].add(release[0])
                if project := binary.project:
                    self.projects[owner.name, system][release[0]] = project


def _arguments(descriptor: Descriptor, system: str, shipped: _Shipped) -> dict[str, object]:
    identity: dict[str, object] = {
        "name": descriptor.name,
        "packaged_with": descriptor.packaged_with,
    }
    file_names, folders = (
        descriptor.values(NAME_FIELDS[system]),
        descriptor.values(WHEEL_FOLDER_FIELDS[system]),
    )
    if not file_names:
        return identity
    if (
        descriptor.packaged_with == "driver"
    ):  # one driver serves every major, and lies in no toolkit
        return identity | {"names": dict.fromkeys(file_names, ())}
    arguments = {
        "names": {name: _newest_first(shipped.names[names.canonical(name)]) for name in file_names},
        "wheel_folders": {
            folder: _newest_first(shipped.folders[descriptor.name, system, folder.lower()])
            for folder in folders
        },
        "projects": dict(sorted(shipped.projects[descriptor.name, system].items(), reverse=True)),
        "anchors": descriptor.values(ANCHOR_FIELDS[system]),
        "dependencies": descriptor.dependencies,
        "root_env_vars": descriptor.root_env_vars,
        "companions": system == "linux" and descriptor.companions_linux,
        "canaries": descriptor.ctk_root_canary_anchor_libnames,
        "add_dll_directory": system == "windows" and descriptor.requires_add_dll_directory,
        "deepbind": system == "linux" and descriptor.requires_rtld_deepbind,
    }
    return identity | {keyword: value for keyword, value in arguments.items() if value}


def _newest_first(majors: set[int]) -> tuple[int, ...]:
    return tuple(sorted(majors, reverse=True))
