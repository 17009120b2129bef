"""Which versions of NVIDIA's wheels have what a binary uses."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..model.builds import Build
from ..text import natural
from .links import Lack, Link

_FOR_ONE_MAJOR = re.compile(r"-cu[0-9]+\Z")


@dataclass(frozen=True)
class WheelBounds:
    """The versions of one project that were read, by whether they will do."""

    project: str
    majors: frozenset[int]  # the CUDA majors of the good versions
    good: frozenset[str]
    bad: frozenset[str]

    def both(self, other: "WheelBounds") -> "WheelBounds":
        good = self.good & other.good
        return WheelBounds(self.project, self.majors & other.majors, good, self.bad | other.bad)

    def either(self, other: "WheelBounds") -> "WheelBounds":
        good = self.good | other.good
        bad = (self.bad | other.bad) - good
        return WheelBounds(self.project, self.majors | other.majors, good, bad)

    def __str__(self) -> str:
        """Return the requirement that allows the good versions, and none of the bad."""
        if not self.good:
            return self.project
        good = sorted(self.good, key=natural)
        bad = sorted(self.bad, key=natural)
        between = [each for each in bad if natural(good[0]) < natural(each) < natural(good[-1])]
        above = [each for each in bad if natural(each) > natural(good[-1])]
        clauses = [f">={good[0]}", *(f"!={each}" for each in between)]
        next_major = str(int(good[-1].partition(".")[0]) + 1)
        if above:
            clauses.append(f"<{min(above[0], next_major, key=natural)}")
        elif not _FOR_ONE_MAJOR.search(self.project):
            clauses.append(f"<{next_major}")  # which will have another SONAME
        return self.project + ",".join(clauses)


def wheel_builds(link: Link) -> list[Build]:
    """Return the files of a link's library that came in a wheel for its platform."""
    return [
        build
        for build in link.library.builds
        if build.in_wheel and build.package and build.platform is link.platform
    ]


def bounds_of(link: Link) -> list[WheelBounds]:
    """Return the bounds on each project that ever had a file of the link's name."""
    by_project: dict[str, list[tuple[str, Build, Lack]]] = defaultdict(list)
    for build in wheel_builds(link):
        lack = link.lack_of(build)
        if build.package and lack is not None:
            by_project[build.package.project].append((build.package.version, build, lack))
    found = []
    for project, rows in by_project.items():
        named = [build for _, build, lack in rows if not lack.name]
        majors = frozenset(label.major for build in named for label in build.labels)
        good = frozenset(version for version, _, lack in rows if not lack)
        bad = frozenset(version for version, _, _ in rows) - good
        if named:
            found.append(WheelBounds(project, majors, good, bad))
    return found


def needed_wheels(modules: Iterable[Sequence[Sequence[Link]]], major: int) -> list[WheelBounds]:
    """Return the wheels of one CUDA major that supply some binary of every module.

    Each binary is given as its links.
    """
    of_all: list[WheelBounds] = []
    for module in modules:
        of_module: dict[str, WheelBounds] = {}
        for links in module:
            unbundled = [link for link in links if not link.is_bundled]
            own = [each for link in unbundled for each in bounds_of(link) if major in each.majors]
            for each in _intersected(own):
                of_module[each.project] = each.either(of_module.get(each.project, each))
        of_all += of_module.values()
    return _intersected(of_all)


def _intersected(bounds: Iterable[WheelBounds]) -> list[WheelBounds]:
    by_project: dict[str, WheelBounds] = {}
    for each in bounds:
        by_project[each.project] = each.both(by_project.get(each.project, each))
    return [by_project[project] for project in sorted(by_project)]
