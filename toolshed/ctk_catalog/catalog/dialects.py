"""The dialects of cuda-pathfinder's catalog, and how to tell a file's dialect."""

import ast
from collections.abc import Collection
from dataclasses import replace

from ..model.dialect import OWN, Dialect

# Up to 1.9.1. The direction of its tuples changed in 1.8.0, and not in all of them at once.
PATHFINDER_FLAT = Dialect(
    "cuda-pathfinder",
    allows_expressions=True,
    has_file_stems=False,
    allows_numbered_stems=True,
    is_always_newest_first=False,
    has_workspace=False,
    advice_for_new_library="Write a descriptor for each, or not.",
)

# From 1.10.1 on.
PATHFINDER_NESTED = replace(
    PATHFINDER_FLAT,
    nested_keywords={
        "linux_sonames": ("linux", "sonames"),
        "windows_dlls": ("windows", "dlls"),
        "site_packages_linux": ("linux", "site_packages"),
        "site_packages_windows": ("windows", "site_packages"),
        "anchor_rel_dirs_linux": ("linux", "anchor_rel_dirs"),
        "anchor_rel_dirs_windows": ("windows", "anchor_rel_dirs"),
    },
)


def recognise(data: bytes, module: ast.Module, keywords: Collection[str]) -> Dialect:
    """Return the dialect of a file whose DescriptorSpec declares *keywords*."""
    if b"NVIDIA CORPORATION" not in data[:400] and not _imports_pathfinder(module):
        return OWN
    return PATHFINDER_NESTED if "linux" in keywords else PATHFINDER_FLAT


def _imports_pathfinder(module: ast.Module) -> bool:
    for statement in module.body:
        if isinstance(statement, ast.ImportFrom) and "cuda.pathfinder" in (statement.module or ""):
            return True
    return False
