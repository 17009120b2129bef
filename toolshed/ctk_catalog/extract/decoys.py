"""What looks like a toolkit library and is not. The rules name kinds, so they hold for names yet to come."""

import re
from collections.abc import Iterable
from functools import lru_cache

THIRTY_TWO_BIT = "32-bit"
OTHER_ARCH = "neither x86-64 nor Arm64"

_FOLDERS = {
    # Nsight bundles CUPTI from a dozen older toolkits; none of them is this release's.
    "Nsight's private copies": r"(.*[^a-z]|lib)?nsight.*",
    # A stub has the SONAME of the real library, so only its folder tells.
    "link-time stubs": r"stubs?",
    "part of the driver": r"display\..*|nvidia-linux-.*|nvidia[_-]fs.*|(cuda[_-])?compat([_-].*)?",
    "bundled software with an old runtime": r"physx.*|gfexperience.*|nvapp.*",
    "a developer tool's private copies": (
        r"compute-sanitizer|debugger|(visual_studio_)?integration"
        r"|(cuda[_-]|lib)?(nvvp|nvprof|gdb|demo_suite|samples|documentation)"
    ),
    THIRTY_TWO_BIT: r"x86|win32|lib32|i[36]86(-.*)?",
}
_FILES = {
    "part of the driver": (
        r"lib(cuda|cudadebugger|nvcudla|nvcuvid|nvidia-.*)\.so.*|(nvcuda.*|nvml|nvvm[0-9]+|.*_hybrid64)\.dll"
    ),
    "a companion of another library": r".*(\.alt\.|-builtins).*",
    THIRTY_TWO_BIT: r"[^_]*32(_[0-9._]+)?\.dll",
}
_FOLDER_RULES, _FILE_RULES = (
    [(re.compile(pattern, re.IGNORECASE | re.DOTALL), reason) for reason, pattern in rules.items()]
    for rules in (_FOLDERS, _FILES)
)
_SURELY_A_COMPONENT = re.compile(r"(cuda_|libcu)[a-z_]+")
_TOOLKIT_PREFIXES = ("cuda", "lib", "bin", "extras", "nvvm")


@lru_cache(maxsize=4096)
def folder_reason(name: str) -> str | None:
    return next((reason for rule, reason in _FOLDER_RULES if rule.fullmatch(name)), None)


def find(path: str) -> tuple[str, str] | None:
    """The decoy file, or the outermost decoy folder, on a relative path; and why it is one."""
    *folders, file = path.split("/")
    for depth, folder in enumerate(folders, 1):
        if reason := folder_reason(folder):
            return "/".join(folders[:depth]) + "/", reason
    return next(((path, reason) for rule, reason in _FILE_RULES if rule.fullmatch(file)), None)


def outside_components(paths: Iterable[str]) -> dict[str, str]:
    """The DLLs, each with its top folder, that a Windows installer carries beside the toolkit's components.

    Components start with cuda_ or lib. Whatever NVIDIA bundles next to them is no part of the toolkit.
    """
    tops = {path: path.partition("/")[0] for path in paths if "/" in path}
    if not any(_SURELY_A_COMPONENT.fullmatch(top.lower()) for top in set(tops.values())):
        return {}
    return {
        path: top + "/"
        for path, top in tops.items()
        if not top.lower().startswith(_TOOLKIT_PREFIXES)
    }
