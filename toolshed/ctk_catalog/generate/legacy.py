"""The tables of supported_nvidia_libs, with the names, types and order that cuda-pathfinder 1.4.1 gave them."""

from typing import NamedTuple

from ..catalog.model import PACKAGINGS, Catalog


class Table(NamedTuple):
    name: str
    value: tuple[str, ...] | dict[str, tuple[str, ...]]


def tables(catalog: Catalog) -> dict[str, list[Table]]:
    """The tables that are literals, by group. The template derives the others from them."""
    toolkit = [entry for entry in catalog.descriptors if entry.packaged_with == "ctk"]

    def libnames(linux: bool, windows: bool) -> tuple[str, ...]:
        wanted = (linux, windows)
        return tuple(
            entry.name
            for entry in toolkit
            if (bool(entry.linux_sonames), bool(entry.windows_dlls)) == wanted
        )

    def column(field: str, *packagings: str, step: int = 1) -> dict[str, tuple[str, ...]]:
        entries = (entry for entry in catalog.descriptors if entry.packaged_with in packagings)
        return {entry.name: entry.values(field)[::step] for entry in entries if entry.values(field)}

    def names(table: str, field: str) -> list[Table]:
        return [
            Table(f"{table}_{kind.upper()}", column(field, kind, step=-1)) for kind in PACKAGINGS
        ]

    def folders(table: str, field: str) -> list[Table]:
        return [Table(f"{table}_{kind.upper()}", column(field, kind)) for kind in ("ctk", "other")]

    add_directory = (
        entry
        for entry in catalog.descriptors
        if entry.requires_add_dll_directory and entry.windows_dlls
    )
    deepbind = (
        entry
        for entry in catalog.descriptors
        if entry.requires_rtld_deepbind and entry.linux_sonames
    )
    return {
        "libnames": [
            Table("SUPPORTED_LIBNAMES_COMMON", libnames(linux=True, windows=True)),
            Table("SUPPORTED_LIBNAMES_LINUX_ONLY", libnames(linux=True, windows=False)),
            Table("SUPPORTED_LIBNAMES_WINDOWS_ONLY", libnames(linux=False, windows=True)),
        ],
        "policy": [
            Table("DIRECT_DEPENDENCIES_CTK", column("dependencies", "ctk")),
            Table("DIRECT_DEPENDENCIES", column("dependencies", *PACKAGINGS)),
            Table(
                "LIBNAMES_REQUIRING_OS_ADD_DLL_DIRECTORY",
                tuple(entry.name for entry in add_directory),
            ),
            Table("LIBNAMES_REQUIRING_RTLD_DEEPBIND", tuple(entry.name for entry in deepbind)),
        ],
        "SUPPORTED_LINUX_SONAMES": names("SUPPORTED_LINUX_SONAMES", "linux_sonames"),
        "SUPPORTED_WINDOWS_DLLS": names("SUPPORTED_WINDOWS_DLLS", "windows_dlls"),
        "SITE_PACKAGES_LIBDIRS_LINUX": folders(
            "SITE_PACKAGES_LIBDIRS_LINUX", "site_packages_linux"
        ),
        "SITE_PACKAGES_LIBDIRS_WINDOWS": folders(
            "SITE_PACKAGES_LIBDIRS_WINDOWS", "site_packages_windows"
        ),
    }
