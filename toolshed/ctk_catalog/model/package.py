"""The packages that components come in, and the pins by which a release names them."""

from functools import cache
from typing import NamedTuple

from packaging.utils import canonicalize_name, parse_wheel_filename


class Package(NamedTuple):
    project: str  # as pip spells it, like nvidia-cublas-cu12
    version: str


@cache
def wheel_named(name: str) -> Package | None:
    """Return the package that a wheel's file or an installed .dist-info folder is named for."""
    try:
        if name.endswith(".dist-info"):
            project, version = name.removesuffix(".dist-info").split("-")
            return Package(canonicalize_name(project), version)
        project, parsed_version, _, _ = parse_wheel_filename(name)
    except ValueError:
        return None
    return Package(project, str(parsed_version))


class Pin(NamedTuple):
    """The version of one wheel that a release asks for, like nvidia-cublas==13.2.1.1.*."""

    project: str
    version: str

    @classmethod
    def parse(cls, text: str) -> "Pin":
        project, _, version = text.partition("==")
        return cls(project, version)

    def allows(self, package: Package) -> bool:
        numbers = self.version.removesuffix(".*")
        return package.project == self.project and f"{package.version}.".startswith(f"{numbers}.")

    def __str__(self) -> str:
        return f"{self.project}=={self.version}"
