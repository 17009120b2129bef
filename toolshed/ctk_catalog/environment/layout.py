"""Recognise an environment, and find its interpreter and the folders that hold its packages."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..extract.wildcards import expand
from ..text import decode

_SITE_NAMES = ("site-packages", "dist-packages")
_SITE_PATTERNS = ("lib*/*/site-packages", "lib*/*/dist-packages", "Lib/site-packages")
_INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_PYTHON_VERSION = re.compile(r"python(3\.[0-9]+)")
_ADDED_DLL_FOLDER = re.compile(r"""add_dll_directory\((r?(?:'[^']*'|"[^"]*"))\)""")


@dataclass(frozen=True)
class PythonEnvironment:
    root: Path  # the folder that was given, resolved
    prefix: Path | None  # None for a folder of packages that belongs to no installation of Python
    sites: tuple[Path, ...]  # in the order of sys.path

    @classmethod
    def at(cls, path: Path) -> "PythonEnvironment | None":
        """Return the environment that a folder is. An unpacked wheel or a build tree is none."""
        if not path.is_dir():
            return None
        root = path.resolve()
        if _is_managed(root) or (_interpreter(root) and _sites_of(root)):
            return cls(root, root, _with_added_sites(root, _sites_of(root)))
        if root.name in _SITE_NAMES or _holds_installed_wheels(root):
            prefix = _prefix_of(root)
            return cls(root, prefix, _with_added_sites(prefix, [root]))
        return None

    @property
    def is_conda(self) -> bool:
        return self.prefix is not None and (self.prefix / "conda-meta").is_dir()

    @cached_property
    def interpreter(self) -> Path | None:
        if self.prefix is None:
            return None
        return _interpreter(self.prefix, self.python_version)

    @cached_property
    def dll_folders(self) -> list[str]:
        """The folders that Python on Windows adds to the search as it starts."""
        folders = [str(self.prefix / "Library/bin")] if self.prefix and self.is_conda else []
        for site in self.sites:
            for file in filter(Path.is_file, sorted(site.glob("*.pth"))):
                for literal in _ADDED_DLL_FOLDER.findall(decode(file.read_bytes())):
                    with suppress(SyntaxError):
                        folders.append(ast.literal_eval(literal))
        return folders

    @property
    def python_version(self) -> str | None:
        """The version in a name like lib/python3.11, which Windows leaves out."""
        match = _PYTHON_VERSION.match(self.sites[0].parent.name) if self.sites else None
        return match[1] if match else None


def split_inputs(arguments: Sequence[str]) -> tuple[list[PythonEnvironment], list[str]]:
    """Return the environments among the arguments of `audit`, and the other arguments."""
    environments, others = [], []
    for argument in arguments:
        found = list(filter(None, map(PythonEnvironment.at, expand(argument))))
        environments += found
        if found:
            others += [str(path) for path in expand(argument) if not PythonEnvironment.at(path)]
        else:
            others.append(argument)
    return list(dict.fromkeys(environments)), others


def venv_settings(prefix: Path | None) -> dict[str, str]:
    """Return the settings in a virtual environment's pyvenv.cfg, or none for any other prefix."""
    if prefix is None or not (prefix / "pyvenv.cfg").is_file():
        return {}
    settings = {}
    for line in decode((prefix / "pyvenv.cfg").read_bytes()).splitlines():
        key, _, value = line.partition("=")
        settings[key.strip().lower()] = value.strip()
    return settings


def _is_managed(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta").is_dir()


def _interpreter(prefix: Path, version: str | None = None) -> Path | None:
    names = [f"bin/python{version}"] if version and not _is_managed(prefix) else _INTERPRETERS
    return next((prefix / name for name in names if (prefix / name).exists()), None)


def _holds_installed_wheels(folder: Path) -> bool:
    dist_infos = list(folder.glob("*.dist-info"))
    return len(dist_infos) > 1 or any((each / "INSTALLER").is_file() for each in dist_infos)


def _sites_of(prefix: Path) -> list[Path]:
    """Return a prefix's site-packages. Links such as lib64 and conda's python3.1 count once."""
    return sorted({site.resolve() for pattern in _SITE_PATTERNS for site in prefix.glob(pattern)})


def _prefix_of(site: Path) -> Path | None:
    for prefix in list(site.parents)[1:3]:
        is_prefix = _is_managed(prefix) or _PYTHON_VERSION.match(site.parent.name)
        if (is_prefix or _interpreter(prefix)) and site in _sites_of(prefix):
            return prefix
    return None


def _with_added_sites(prefix: Path | None, sites: list[Path]) -> tuple[Path, ...]:
    """Add the folders of packages that .pth files name, and those that a venv inherits."""
    found = list(sites)
    for site in sites:
        for file in sorted(site.glob("*.pth")):
            found += _sites_named_in(file)
    settings = venv_settings(prefix)
    if settings.get("include-system-site-packages", "").lower() == "true" and "home" in settings:
        home = Path(settings["home"])
        versions = {site.parent.name for site in sites}
        for base in (home, home.parent, home.parent / "local"):
            found += [site for site in _sites_of(base) if site.parent.name in versions]
    return tuple(dict.fromkeys(found))


def _sites_named_in(pth_file: Path) -> list[Path]:
    if not pth_file.is_file():
        return []
    lines = decode(pth_file.read_bytes()).splitlines()
    folders = [pth_file.parent / line.strip() for line in lines if not line.startswith("import")]
    return [each.resolve() for each in folders if each.name in _SITE_NAMES and each.is_dir()]
