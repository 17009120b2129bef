"""Print what the cuda-pathfinder in the current folder holds, by importing it.

It is the tests' oracle, so it shares nothing with the tool's reader. Each line is one tuple:
the kind of entry, its name, a field in words that all releases share, and the values.
"""

import dataclasses
import json
import sys

sys.path.insert(0, "")

from cuda.pathfinder._binaries.supported_nvidia_binaries import SITE_PACKAGES_BINDIRS
from cuda.pathfinder._dynamic_libs.descriptor_catalog import DESCRIPTOR_CATALOG
from cuda.pathfinder._headers import supported_nvidia_headers
from cuda.pathfinder._static_libs import find_bitcode_lib, find_static_lib

FIELDS = {
    "linux_sonames": "SONAMEs",
    "windows_dlls": "DLLs",
    "linux_site_packages": "folders on Linux",
    "site_packages_linux": "folders on Linux",
    "site_packages_windows": "folders on x64",
    "site_packages_windows_x64": "folders on x64",
    "windows_site_packages_x64": "folders on x64",
    "site_packages_windows_arm64": "folders on Arm64",
    "windows_site_packages_arm64": "folders on Arm64",
    "supported_windows_arch": "processors",
    "windows_arches": "processors",
    "dependencies": "dependencies",
    "optional_dependencies": "dependencies",
    "site_packages_dirs": "folders",
}


def show(kind, name, field, values):
    print(json.dumps([kind, name, field, list(values)]))


def show_fields(kind, name, record, prefix=""):
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if value == field.default:
            continue
        if dataclasses.is_dataclass(value):
            show_fields(kind, name, value, f"{prefix}{field.name}_")
        elif isinstance(value, tuple):
            show(kind, name, FIELDS.get(prefix + field.name, "policy"), value)


def headers():
    try:
        from cuda.pathfinder._headers.header_descriptor_catalog import HEADER_DESCRIPTOR_CATALOG
    except ImportError:
        return None
    return HEADER_DESCRIPTOR_CATALOG


for library in DESCRIPTOR_CATALOG:
    show_fields("library", library.name, library)
for header in headers() or ():
    show_fields("header", header.name, header)
for section in () if headers() else ("CTK", "NON_CTK"):
    table = getattr(supported_nvidia_headers, f"SUPPORTED_SITE_PACKAGE_HEADER_DIRS_{section}")
    for name, folders in table.items():
        show("header", name, "folders", folders)
for name, folders in SITE_PACKAGES_BINDIRS.items():
    show("program", name, "folders", folders)
for name, info in getattr(find_static_lib, "_SUPPORTED_STATIC_LIBS_INFO", {}).items():
    show("static_lib", name, "folders", info["site_packages_dirs"])
for name, by_platform in getattr(find_static_lib, "_STATIC_LIBS_INFO", {}).items():
    show("static_lib", name, "folders", by_platform[find_static_lib.LINUX]["site_packages_dirs"])
for name, info in find_bitcode_lib._SUPPORTED_BITCODE_LIBS_INFO.items():
    show("bitcode", name, "folders", info["site_packages_dirs"])
