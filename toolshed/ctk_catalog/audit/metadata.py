"""What a wheel requires of the toolkit's wheels, for each way in which it can be installed."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import Error
from ..model.platform import Platform, System

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_MOST_REQUIREMENTS = 200

_OF_THE_TOOLKIT = re.compile(r"nvidia[-_.]|cuda[-_.]toolkit", re.IGNORECASE)
_NAME_FIELD = re.compile(r"(?:^|\r)Name:", re.IGNORECASE | re.MULTILINE)
_EXTRA = re.compile(r'extra == "([^"]*)"|"([^"]*)" == extra')
_ONE_PYTHON = re.compile(r"^Tag: *cp3([0-9]+)-cp3", re.MULTILINE)
_PYTHONS = [f"3.{minor}" for minor in range(8, 21)]
_SYSTEMS = {
    System.LINUX: {"platform_system": "Linux", "os_name": "posix"},
    System.WINDOWS: {"platform_system": "Windows", "os_name": "nt"},
}


@dataclass(frozen=True)
class Install:
    """The requirements that hold together, on one platform and for one Python."""

    extra: str
    requirements: tuple["Requirement", ...]


@dataclass(frozen=True)
class Metadata:
    file: str  # as a message names it
    text: str  # of METADATA
    wheel_text: str  # of WHEEL

    @property
    def is_sound(self) -> bool:
        return _NAME_FIELD.search(self.text) is not None

    def installs(self, platform: Platform) -> list[Install]:
        """Return each different set of requirements, without an extra first and then with each."""
        found: dict[tuple[Requirement, ...], Install] = {}
        for extra in self._extras():
            for python in self._pythons:
                environment = {**platform.marker_environment, **_SYSTEMS[platform.system]}
                environment.update(
                    extra=extra, python_version=python, python_full_version=f"{python}.99"
                )
                holding = tuple(
                    each for each in self._requirements if self._holds(each, environment)
                )
                if holding:
                    found.setdefault(holding, Install(extra, holding))
        return list(found.values())

    def _holds(self, requirement: "Requirement", environment: dict[str, str]) -> bool:
        try:
            return requirement.marker is None or requirement.marker.evaluate(environment)
        except (ValueError, KeyError) as error:
            raise self._refusal(str(requirement)) from error

    def _extras(self) -> list[str]:
        extras: set[str] = set()
        for requirement in self._requirements:
            extras.update(map("".join, _EXTRA.findall(str(requirement.marker))))
        self._check_count(len(extras))
        return ["", *sorted(extras)]

    @cached_property
    def _pythons(self) -> list[str]:
        """The versions of Python that the wheel installs on, or one if it makes no difference."""
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        if not any("python" in str(each.marker) for each in self._requirements):
            return _PYTHONS[:1]
        if minors := _ONE_PYTHON.findall(self.wheel_text):
            return [f"3.{minor}" for minor in dict.fromkeys(minors)]
        try:
            allowed = SpecifierSet(",".join(self._fields("Requires-Python")))
        except InvalidSpecifier:
            return _PYTHONS  # as pip takes it
        return [each for each in _PYTHONS if f"{each}.99" in allowed] or _PYTHONS

    @cached_property
    def _requirements(self) -> list["Requirement"]:
        lines = list(filter(_OF_THE_TOOLKIT.match, self._fields("Requires-Dist")))
        self._check_count(len(lines))
        return [self._parse(line) for line in lines]

    def _check_count(self, count: int) -> None:
        if count > _MOST_REQUIREMENTS:
            cause = f"has more than {_MOST_REQUIREMENTS} requirements or extras for NVIDIA's wheels"
            raise Error(f"{self.file} {cause}, which is the limit.")

    def _parse(self, line: str) -> "Requirement":
        from packaging.requirements import InvalidRequirement, Requirement

        try:
            return Requirement(line)
        except (InvalidRequirement, RecursionError) as error:
            raise self._refusal(line) from error

    def _fields(self, name: str) -> list[str]:
        from email.parser import HeaderParser

        values = HeaderParser().parsestr(self.text).get_all(name, [])
        return [" ".join(str(value).split()) for value in values]

    def _refusal(self, line: str) -> Error:
        cause = f"{self.file} has a requirement that is not valid: {line}"
        return Error(cause, "Correct it, and build the wheel again.")
