"""Judge an arch list: what the release cannot build, what each GPU runs, and what would close the gaps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .entry import Entry
from .gpus import TEGRA
from .targets import Code, Target
from .toolkits import Toolkit, Toolkits


@dataclass(frozen=True)
class Coverage:
    toolkit: Toolkit
    problems: list[str]  # why the list does not build as it stands
    built: frozenset[Code]
    chosen: dict[int, Code | None]  # what the driver would pick on each GPU

    @property
    def gaps(self) -> list[int]:
        return [gpu for gpu, code in self.chosen.items() if code is None]

    def closed_by(self, code: Code) -> list[int]:
        return [gpu for gpu in self.gaps if code.runs_on(gpu, self.toolkit.release)]

    def additions(self) -> dict[Code, list[int]]:
        """The fewest entries that close the gaps, each with its GPUs. PTX only if some GPU can have nothing else."""
        cubins = [Code(Target(gpu)) for gpu in self.toolkit.gpus]
        fitting = {
            gpu: [code for code in cubins if code.runs_on(gpu, self.toolkit.release)]
            for gpu in self.gaps
        }
        found: dict[Code, list[int]] = {}
        for gpu in sorted(self.gaps, key=lambda gpu: bool(fitting[gpu])):
            if not any(gpu in closed for closed in found.values()):
                widest = max(
                    fitting[gpu], key=lambda code: (len(self.closed_by(code)), code), default=None
                )
                if code := widest or self.ptx_for(gpu):
                    found[code] = self.closed_by(code)
        return dict(sorted(found.items()))

    def ptx_for(self, gpu: int) -> Code | None:
        """The highest PTX that *gpu* can compile, of a target already in the list if there is one."""
        # In PyTorch's spelling PTX brings its cubin, which nvcc refuses beside that of the family.
        free = (
            number for number in self.toolkit.gpus if Code(Target(number, "f")) not in self.built
        )
        below = [Target(number) for number in free if number <= gpu]
        target = max(below, key=lambda target: (Code(target) in self.built, target), default=None)
        return Code(target, is_ptx=True) if target else None


def judge(
    entries: Sequence[Entry], toolkit: Toolkit, toolkits: Toolkits, gpus: Iterable[int] = ()
) -> Coverage:
    """Without *gpus*, for the desktop and data-centre GPUs that the release supports."""
    available = set(toolkit.targets)
    built = frozenset(
        code for entry in entries if available.issuperset(entry.targets) for code in entry.codes
    )
    missing = sorted({target for entry in entries for target in entry.targets} - available)
    problems = [
        f"{toolkit} cannot build {target.dotted}{hint(target, toolkit, toolkits)}."
        for target in missing
    ]
    chosen: dict[int, Code | None] = {}
    for gpu in sorted(map(toolkit.number_of, gpus)) or sorted(set(toolkit.gpus) - TEGRA):
        runnable = (code for code in built if code.runs_on(gpu, toolkit.release))
        chosen[gpu] = max(runnable, key=lambda code: (not code.is_ptx, code.target), default=None)
    return Coverage(toolkit, [*problems, *_clashes(built)], built, chosen)


def hint(target: Target, toolkit: Toolkit, toolkits: Toolkits) -> str:
    """Where to turn for a target that *toolkit* lacks, as the end of a sentence."""
    renumbered = Target(toolkit.number_of(target.gpu), target.suffix)
    if renumbered in toolkit.targets:
        return f"; it calls that GPU {renumbered.dotted}"
    able = [other.release for other in toolkits.recorded if target in other.targets]
    if later := [release for release in able if release > toolkit.release]:
        return f"; the next recorded release that can is {later[0]}"
    return (
        f"; the last recorded release that can is {able[-1]}"
        if able
        else "; no recorded release can"
    )


def _clashes(built: frozenset[Code]) -> Iterator[str]:
    for target, is_ptx in sorted(built):
        plain = Target(target.gpu)
        if target.suffix == "f" and not is_ptx and Code(plain) in built:
            yield f"nvcc refuses machine code for both {plain.dotted} and {target.dotted}; keep one."
