"""What to do about a failure."""

from __future__ import annotations

import os
import sys

from ._library import Catalog, Library, Majors
from ._places import ROOT_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._artifact import Entry

_MANUAL = 'See "No driver" in docs/loader.md of ctk-catalog.'

# By setting. {stem} stands for the library's name without its version.
if sys.platform == "win32":
    _FOR_MISSING_DRIVER = {
        "plain": "`nvidia-smi` shows whether the driver works. If not, install it.",
        "container": "In a container or virtual machine, pass the GPU through.",
    }
    _FOR_BROKEN_DRIVER = {
        "plain": "Install the driver again, and check it with `nvidia-smi`.",
        "container": "In a container or virtual machine, pass the GPU through; copy no driver in.",
    }
else:
    _FOR_MISSING_DRIVER = {
        "plain": "`ldconfig -p | grep {stem}` shows whether the system knows it. "
        "If not, install the driver.",
        "container": "In a container, start it with `--gpus all` and the NVIDIA Container Toolkit.",
        "wsl": "Under WSL, install the driver on Windows, not inside Linux; "
        "it appears in /usr/lib/wsl/lib.",
    }
    _FOR_BROKEN_DRIVER = {
        "plain": "Install the driver again. `ldconfig -p | grep {stem}` shows each copy that the "
        "system knows; remove those of an earlier driver.",
        "container": "In a container, remove the driver's files from the image, and start it with "
        "`--gpus all` and the NVIDIA Container Toolkit, which brings the host's.",
        "wsl": "Under WSL, remove any driver that is installed inside Linux, and update the one on "
        "Windows; it appears in /usr/lib/wsl/lib.",
    }


def for_driver(library: Library, is_broken: bool) -> list[str]:
    """Return the advice for each setting, first for the one that this process seems to run in."""
    by_setting = _FOR_BROKEN_DRIVER if is_broken else _FOR_MISSING_DRIVER
    stem = next(iter(library.names)).partition(".")[0]
    lines = []
    for setting in dict.fromkeys([_setting(), *by_setting]):
        lines.append(f"  - {by_setting[setting].format(stem=stem)}")
    return [*lines, _MANUAL]


def how_to_install(catalog: Catalog, entry: Entry, root: str | None, majors: Majors) -> str:
    """Return how to get the entry's files, for the newest of the wanted *majors*, if any."""
    known_majors = catalog.majors
    if root:
        return f"Add it to that toolkit, or unset {ROOT_VARIABLE}."
    wanted = max(majors, default=None)
    commands = []
    for major, project in entry.projects.items():
        if wanted in (major, None):
            commands.append(f"`pip install {project}` (CUDA {major})")
    if commands:
        return f"Install it with {' or '.join(commands)}."
    if wanted is not None and known_majors and wanted not in known_majors:
        return f"This catalog knows it only for CUDA {' or '.join(map(str, known_majors))}."
    variable = (*entry.root_env_vars, "CUDA_PATH")[0]
    return f"Install it, and set {variable} to the root of that installation."


def _setting() -> str:
    if sys.platform == "win32":
        return "plain"
    if os.environ.get("WSL_DISTRO_NAME"):  # which a container under WSL does not inherit
        return "wsl"
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return "container"
    if os.environ.keys() & {"container", "KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER"}:
        return "container"
    return "wsl" if "microsoft" in os.uname().release.lower() else "plain"
