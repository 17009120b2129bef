"""The rules that every catalog keeps, ours or cuda-pathfinder's. Each yields a descriptor and what is wrong with it."""

import graphlib
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from string import digits

from .. import names
from .model import (
    ANCHOR_FIELDS,
    NAME_FIELDS,
    PACKAGINGS,
    WHEEL_FOLDER_FIELDS,
    Catalog,
    Descriptor,
    folded,
)

Faults = Iterator[tuple[Descriptor, str]]

_FOLDER_FIELDS = (*WHEEL_FOLDER_FIELDS.values(), *ANCHOR_FIELDS.values())
_LINK_FIELDS = ("dependencies", "optional_dependencies", "ctk_root_canary_anchor_libnames")


def names_are_unique_identifiers(catalog: Catalog) -> Faults:
    first: dict[str, Descriptor] = {}
    for descriptor in catalog.descriptors:
        if not (descriptor.name.isidentifier() and descriptor.name.isascii()):
            yield descriptor, "its name is not an identifier"
        # Windows could not tell the files of cufftMp from those of cufftmp.
        for stem in sorted({stem.lower() for stem in (descriptor.name, *descriptor.file_stems)}):
            if (other := first.setdefault(stem, descriptor)) is not descriptor:
                yield descriptor, f"{stem} already names the descriptor at line {other.line}"


def packaging_is_valid(catalog: Catalog) -> Faults:
    for descriptor in catalog.descriptors:
        if descriptor.packaged_with not in PACKAGINGS:
            yield (
                descriptor,
                f"packaged_with is {descriptor.packaged_with!r}, not one of {', '.join(PACKAGINGS)}",
            )


def file_names_are_well_formed(catalog: Catalog) -> Faults:
    for descriptor, system, name in _file_names(catalog):
        if names.stem(name) is None or names.system_of(name) != system:
            yield (
                descriptor,
                f"{name} is not a well-formed {'SONAME' if system == 'linux' else 'DLL name'}",
            )


def file_names_belong_to_their_library(catalog: Catalog) -> Faults:
    for descriptor, system, name in _file_names(catalog):
        if (stem := names.stem(name)) and names.system_of(name) == system:
            # cuda-pathfinder counts the driver's nvvm70.dll as nvvm.
            spellings = {stem, stem.rstrip(digits)} if catalog.is_peer else {stem}
            if not spellings & catalog.stems(descriptor, system):
                yield descriptor, f"{name} belongs to another library, {stem}"


def nothing_is_repeated(catalog: Catalog) -> Faults:
    for descriptor in catalog.descriptors:
        for field in (*NAME_FIELDS.values(), *_FOLDER_FIELDS, *_LINK_FIELDS):
            seen = set()
            for value in descriptor.values(field):
                if folded(field, value) in seen:
                    yield descriptor, f"{value} is repeated in {field}"
                seen.add(folded(field, value))


def folders_are_relative(catalog: Catalog) -> Faults:
    for descriptor in catalog.descriptors:
        for field in _FOLDER_FIELDS:
            for folder in descriptor.values(field):
                if (
                    not folder
                    or "\\" in folder
                    or ".." in folder.split("/")
                    or PureWindowsPath(folder).anchor
                ):
                    yield (
                        descriptor,
                        f"{folder!r} in {field} is not a relative folder with forward slashes",
                    )


def links_exist(catalog: Catalog) -> Faults:
    for descriptor in catalog.descriptors:
        for field in _LINK_FIELDS:
            for name in descriptor.values(field):
                if name not in catalog.by_name:
                    yield descriptor, f"{name} in {field} has no descriptor"


def links_form_no_cycle(catalog: Catalog) -> Faults:
    links = {
        each.name: [name for field in _LINK_FIELDS for name in each.values(field)]
        for each in catalog.descriptors
    }
    try:
        graphlib.TopologicalSorter(links).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield (
            catalog.by_name[cycle[0]],
            f"dependencies and canary anchors form a cycle: {' -> '.join(cycle)}",
        )


def driver_libraries_stand_alone(catalog: Catalog) -> Faults:
    for descriptor in catalog.descriptors:
        if descriptor.packaged_with == "driver":
            for field in (*_FOLDER_FIELDS, *_LINK_FIELDS, "root_env_vars"):
                if descriptor.values(field) not in ((), catalog.defaults.values(field)):
                    yield (
                        descriptor,
                        f"a driver library has no {field}: only the system's loader finds it",
                    )


INVARIANTS: tuple[Callable[[Catalog], Faults], ...] = (
    names_are_unique_identifiers,
    packaging_is_valid,
    file_names_are_well_formed,
    file_names_belong_to_their_library,
    nothing_is_repeated,
    folders_are_relative,
    links_exist,
    links_form_no_cycle,
    driver_libraries_stand_alone,
)


def faults(catalog: Catalog) -> Faults:
    for invariant in INVARIANTS:
        yield from invariant(catalog)


def _file_names(catalog: Catalog) -> Iterator[tuple[Descriptor, str, str]]:
    for descriptor in catalog.descriptors:
        for system, field in NAME_FIELDS.items():
            for name in descriptor.values(field):
                yield descriptor, system, name
