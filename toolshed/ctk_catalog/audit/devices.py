"""Which GPUs a binary's embedded code runs on."""

from collections import Counter
from collections.abc import Iterator

from ..arch.coverage import Coverage, Fit
from ..arch.gpus import TEGRA, dotted
from ..arch.targets import Code, Target
from ..arch.toolkits import Toolkit, Toolkits
from ..errors import Error
from ..extract.binaries.fatbin import TILE_IR, GpuCode
from ..model.release import Release
from .majors import Majors
from .variants import Version


def units_of(gpu_code: GpuCode) -> Counter[frozenset[Code]]:
    """Return how many translation units have each set of codes."""
    units: Counter[frozenset[Code]] = Counter()
    for images, count in gpu_code.units.items():
        units[frozenset(Code(Target.parse(each.target), each.is_ptx) for each in images)] = count
    return units


def presumed_toolkit(
    codes: frozenset[Code],
    majors: Majors,
    not_before: Version,
    stated: Release | None,
    toolkits: Toolkits,
) -> Toolkit:
    """Return the toolkit whose rules to apply, since a binary does not say which one built it.

    Of those that fit its links, imports, name and targets, that is the stated one, or the oldest.
    """
    if not toolkits.recorded:
        raise Error("No release has its GPU targets recorded. Run `ctk-catalog arch record`.")
    oldest = max((majors.first, 0), not_before)
    not_older = [each for each in toolkits.recorded if each.release.numbers >= oldest]
    of_major = [each for each in not_older if majors.has(each.release.major)]
    targets = {code.target for code in codes}
    able = [each for each in of_major if targets.issubset(each.targets)]
    fitting = able or of_major or not_older or toolkits.recorded[-1:]
    return next((each for each in fitting if each.release == stated), fitting[0])


def gpus_to_show(codes: frozenset[Code], toolkit: Toolkit, toolkits: Toolkits) -> set[int]:
    """Return the GPUs of its toolkit and of the newest. A Tegra part needs code of its own."""
    known = {*toolkit.gpus, *toolkits.recorded[-1].gpus}
    return (known - TEGRA) | {code.target.gpu for code in codes}


def notes(coverage: Coverage, units: Counter[frozenset[Code]]) -> Iterator[str]:
    """Yield what the table does not show."""
    served: Counter[int] = Counter()
    for codes, count in units.items():
        of_unit = Coverage.of(codes, coverage.toolkit, coverage.chosen)
        served.update({gpu: count for gpu, code in of_unit.chosen.items() if code})
    total = units.total()
    partly = [
        f"{dotted(gpu)} ({served[gpu]:,})" for gpu in coverage.chosen if 0 < served[gpu] < total
    ]
    if partly:
        yield f"Only some of its {total:,} translation units cover {', '.join(partly)}."
    if Fit.JIT in map(coverage.fit, coverage.chosen):
        yield "JIT needs a driver as new as the toolkit that built it."


def doubts(gpu_code: GpuCode | None) -> Iterator[str]:
    """Yield why a binary may run on more GPUs than its machine code and PTX show."""
    if gpu_code is None:
        yield "Its GPU code cannot be found, since its section headers were stripped."
    elif TILE_IR in gpu_code.other_kinds:
        yield f"Which GPUs its {TILE_IR} runs on is not known."
