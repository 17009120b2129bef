"""Judge each binary of a package, by the evidence and by what the user asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from ..arch.coverage import Coverage
from ..arch.gpus import dotted
from ..arch.targets import Code
from ..arch.toolkits import Toolkits
from ..model.platform import Platform
from ..model.release import Release
from . import devices, links
from .history import History
from .links import Link
from .metadata import Install
from .needs import Needs
from .package import Built, Package
from .variants import Variants, Version


@dataclass(frozen=True)
class Asked:
    release: Release | None
    gpus: list[int]


@dataclass
class Verdict:
    binary: Built
    links: list[Link]
    needs: Needs
    coverage: Coverage | None = None  # None where there is no GPU code
    problems: list[str] = field(default_factory=list)  # clauses about the binary
    notes: list[str] = field(default_factory=list)


class Judge:
    def __init__(
        self, package: Package, asked: Asked, history: History, toolkits: Toolkits
    ) -> None:
        self._package = package
        self._asked = asked
        self._history = history
        self._toolkits = toolkits
        self._verdicts: dict[Built, Verdict] = {}
        for binary in package.binaries:
            used = links.of(binary, package, history)
            linked = [link for link in used if link.is_linked]
            self._verdicts[binary] = Verdict(binary, linked, Needs(used, history.releases))
        self._majors = {binary: each.needs.majors for binary, each in self._verdicts.items()}
        self._variants = Variants(self._majors)
        self._installs: dict[Platform, list[Install]] = {}

    def verdicts(self) -> list[Verdict]:
        verdicts = list(self._verdicts.values())
        for verdict in verdicts:
            verdict.problems += verdict.needs.problems()
            verdict.notes += verdict.needs.notes()
            verdict.notes += self._left_out(verdict.binary)
            self._check_requirements(verdict)
            self._add_coverage(verdict)
        for verdict in verdicts:  # one variant's coverage bears on another's verdict
            self._check_what_was_asked(verdict)
        return verdicts

    def _left_out(self, binary: Built) -> Iterator[str]:
        catalog = self._history.catalog
        for name in binary.contents.needed:
            if catalog.owner(name) is None and (reason := catalog.reason_left_out(name)):
                yield f"It also links {name}, which is not judged: {reason}."

    def _add_coverage(self, verdict: Verdict) -> None:
        gpu_code = verdict.binary.contents.gpu_code
        verdict.notes += devices.doubts(gpu_code)
        if not (gpu_code and gpu_code.units):
            return
        units = devices.units_of(gpu_code)
        codes = frozenset[Code]().union(*units)
        oldest = self._variants.versions.get(verdict.binary, Version(0, 0))
        if lowest := verdict.needs.lowest_release:
            oldest = max(oldest, Version(lowest.major, lowest.minor))
        toolkit = devices.presumed_toolkit(
            codes, verdict.needs.majors, oldest, self._asked.release, self._toolkits
        )
        gpus = self._asked.gpus or devices.gpus_to_show(codes, toolkit, self._toolkits)
        verdict.coverage = Coverage.of(codes, toolkit, gpus)
        verdict.notes += devices.notes(verdict.coverage, units)

    def _check_what_was_asked(self, verdict: Verdict) -> None:
        if release := self._asked.release:
            chosen = self._variants.chosen(verdict.binary, release)
            if chosen is not verdict.binary:
                verdict.notes.append(f"It is not judged: CUDA {release} would load {chosen.file}.")
                return
            verdict.problems += verdict.needs.problems_with(release)
            verdict.notes += verdict.needs.doubts_about(release)
        is_certain = not any(devices.doubts(verdict.binary.contents.gpu_code))
        if self._asked.gpus and verdict.coverage and is_certain:
            self._check_gpus(verdict, verdict.coverage)

    def _check_gpus(self, verdict: Verdict, coverage: Coverage) -> None:
        toolkit = coverage.toolkit
        for gpu in coverage.gaps:
            # Unless a release was named, the user of that GPU can turn to another CUDA version.
            is_excusable = gpu not in toolkit.gpus and self._asked.release is None
            other = next(self._variants_for(gpu, verdict.binary), None) if is_excusable else None
            if other:
                cause = f"CUDA {toolkit.release.series} cannot build for {dotted(gpu)}"
                verdict.notes.append(f"{cause}, and {other.file} serves it.")
            else:
                verdict.problems.append(f"{dotted(gpu)} has nothing to run.")

    def _variants_for(self, gpu: int, binary: Built) -> Iterator[Built]:
        for other in self._variants.others(binary):
            coverage = self._verdicts[other].coverage
            if coverage and coverage.toolkit.number_of(gpu) not in coverage.gaps:
                yield other

    def _check_requirements(self, verdict: Verdict) -> None:
        metadata = self._package.metadata
        unbundled = [link for link in verdict.needs.links if not link.is_bundled]
        if not (metadata and unbundled):
            return
        from .requirements import Requirements

        platform = verdict.binary.contents.platform
        if platform not in self._installs:
            self._installs[platform] = metadata.installs(platform)
        is_meant_for = cache(partial(self._is_meant_for, verdict))
        for link in unbundled:
            ways = [Requirements(each, link, is_meant_for) for each in self._installs[platform]]
            problems = filter(None, (way.problem() for way in ways))
            doubts = filter(None, (way.doubt() for way in ways))
            if problem := next(problems, None):
                verdict.problems.append(problem)
            elif doubt := next(doubts, None):
                verdict.notes.append(doubt)

    def _is_meant_for(self, verdict: Verdict, release: Release) -> bool:
        """Tell whether the wheel has no other binary to load in this one's place."""
        own = self._majors[verdict.binary]
        if own.has(release.major):
            return self._variants.chosen(verdict.binary, release) is verdict.binary
        for other in self._majors.values():
            if other.has(release.major) and (other & own).is_empty:
                return False
        return True
