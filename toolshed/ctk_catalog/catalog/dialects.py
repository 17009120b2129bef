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

# The fields that tell the two flat forms apart. A pared-down catalog of ours may have neither.
_ONLY_OURS = frozenset({"file_stems", "root_env_vars", "companions_linux"})
_ALWAYS_THEIRS = frozenset({"ctk_root_canary_anchor_libnames", "requires_rtld_deepbind"})


def recognise(module: ast.Module, keywords: Collection[str]) -> Dialect:
    """Return the dialect of a file whose DescriptorSpec declares *keywords*.

    Only the structure counts: a licence header says nothing of whose catalog it is.
    """
    if "linux" in keywords:
        return PATHFINDER_NESTED
    if not _ONLY_OURS.isdisjoint(keywords):
        return OWN
    if _imports_pathfinder(module) or set(keywords) >= _ALWAYS_THEIRS:
        return PATHFINDER_FLAT
    return OWN


def _imports_pathfinder(module: ast.Module) -> bool:
    for statement in module.body:
        if isinstance(statement, ast.ImportFrom) and "cuda.pathfinder" in (statement.module or ""):
            return True
    return False
