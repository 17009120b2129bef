"""The packages that components come in, and the pins by which a release names them."""

import re
from functools import cache
from typing import NamedTuple

_REDIST = re.compile(
    r"(?P<project>\w+)-(?:linux|windows)-\w+-(?P<version>[0-9.]+)(?:_cuda[0-9.]+)?-archive.*"
)
_CONDA = re.compile(
    r"(?P<project>[\w.-]+?)-(?P<version>[0-9][0-9.]*)-"
    r"(?:\w+\.(?:conda|tar\.bz2|json)|\w*h[0-9a-f]{7}_[0-9]+)"
)
_DEB = re.compile(
    r"(?P<project>[a-z][a-z0-9.+-]*?)(?:-[0-9]+-[0-9]+)?_(?P<version>[0-9.]+).*_\w+\.deb"
)
_WRAPPER_WORDS = re.compile(r"\A(nvidia-)?(cuda-|lib)?|-(cu[0-9]+|linux-\w+|win-\w+)\Z")


class Package(NamedTuple):
    project: str  # in lower case and with hyphens, like nvidia-cublas-cu12
    version: str


@cache
def wheel_named(name: str) -> Package | None:
    """Return the package that a wheel's file or an installed .dist-info folder is named for."""
    if not name.endswith((".whl", ".dist-info")):
        return None
    from packaging.utils import canonicalize_name, parse_wheel_filename

    try:
        if name.endswith(".dist-info"):
            project, version = name.removesuffix(".dist-info").split("-")
            return Package(canonicalize_name(project), version)
        project, parsed_version, _, _ = parse_wheel_filename(name)
    except ValueError:
        return None
    return Package(project, str(parsed_version))


def redist_named(name: str) -> Package | None:
    """Return the package that a redist archive, or the folder in it, is named for."""
    return package_named(name) if _REDIST.fullmatch(name) else None


@cache
def package_named(name: str) -> Package | None:
    """Return the package that a wheel, redist archive, conda package or deb is named for."""
    if name.startswith("cudatoolkit-"):
        return None  # it is a whole toolkit, whose version is no component's
    if wheel := wheel_named(name):
        return wheel
    for pattern in (_REDIST, _CONDA, _DEB):
        if match := pattern.fullmatch(name):
            return Package(match["project"].lower().replace("_", "-"), match["version"])
    return None


def component(project: str) -> str:
    """Return what a component's names have in common: `cudart` for nvidia-cuda-runtime-cu12."""
    bare = _WRAPPER_WORDS.sub("", project)
    return "cudart" if bare == "runtime" else bare


class Pin(NamedTuple):
    """The version of one wheel or redist archive that a release has, like libcublas==13.2.1.1."""

    project: str
    version: str

    @property
    def is_of_a_wheel(self) -> bool:
        return self.project.startswith("nvidia-")

    @classmethod
    def parse(cls, text: str) -> "Pin":
        project, _, version = text.partition("==")
        return cls(project, version)

    def allows(self, package: Package) -> bool:
        numbers = self.version.removesuffix(".*")
        return package.project == self.project and f"{package.version}.".startswith(f"{numbers}.")

    def __str__(self) -> str:
        return f"{self.project}=={self.version}"
