"""The lines that the `arch` commands print."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from ..errors import Error
from ..model.release import Release
from ..text import columns
from .coverage import Coverage, hint
from .entry import Style, spell
from .gpus import PRODUCTS, dotted
from .targets import Code, Target
from .toolkits import Toolkit, Toolkits


def all_releases(toolkits: Toolkits) -> list[str]:
    """One line for each run of releases with the same targets."""
    if not toolkits.recorded:
        raise Error("No release has its GPU targets recorded. Run `ctk-catalog arch record`.")
    rows = [("CUDA", "Targets")]
    targets_of = dict(toolkits.recorded)
    for targets, same in groupby(toolkits.releases, key=targets_of.get):
        labels = [str(release) for release in same]
        span = " to ".join(dict.fromkeys((labels[0], labels[-1])))
        rows.append((span, " ".join(map(str, targets)) if targets else "not recorded"))
    return columns(rows)


def one_release(toolkit: Toolkit) -> list[str]:
    by_gpu = groupby(toolkit.targets, key=lambda target: target.gpu)
    rows = [
        (dotted(gpu), PRODUCTS.get(gpu, ""), " ".join(map(str, targets))) for gpu, targets in by_gpu
    ]
    return columns([("GPU", "Products", f"Targets of {toolkit}"), *rows])


def coverage(result: Coverage, style: Style, toolkits: Toolkits) -> list[str]:
    rows = [
        (dotted(gpu), PRODUCTS.get(gpu, ""), _verdict(gpu, code))
        for gpu, code in result.chosen.items()
    ]
    notes = [*result.problems, *_suggestions(result, style, toolkits)]
    if any(code and code.is_ptx for code in result.chosen.values()):
        notes.append(f"JIT needs a driver for CUDA {result.toolkit.release.series} or newer.")
    return paragraphs(columns([("GPU", "Products", f"Built with {result.toolkit}"), *rows]), notes)


def recorded(found: Mapping[Release, Sequence[str]], changed_files: int) -> list[str]:
    if not found:
        return ["No recorded release lacks its targets."]
    table = columns((str(release), " ".join(targets)) for release, targets in found.items())
    return [*table, f"Evidence files changed: {changed_files}."]


def paragraphs(table: list[str], notes: list[str]) -> list[str]:
    return [*table, "", *notes] if notes else table


def _verdict(gpu: int, code: Code | None) -> str:
    if code is None:
        return "nothing to run"
    kind = (
        "JIT from PTX"
        if code.is_ptx
        else "native code"
        if code.target.gpu == gpu
        else "compatible code"
    )
    return f"{kind} ({code})"


def _suggestions(result: Coverage, style: Style, toolkits: Toolkits) -> Iterator[str]:
    additions = result.additions()
    for gpu in result.gaps:
        if not any(gpu in closed for closed in additions.values()):
            yield f"{result.toolkit} can build nothing for {dotted(gpu)}{hint(Target(gpu), result.toolkit, toolkits)}."
    for code, closed in additions.items():
        yield f"Add {spell([code], style)} to cover {gpu_list(closed)}."
    # PTX of a target that is built anyway can stand in for several cubins.
    ptx = result.ptx_for(result.gaps[-1]) if result.gaps else None
    if (
        ptx
        and Code(ptx.target) in result.built
        and sum(code.target >= ptx.target for code in additions) > 1
    ):
        yield f"Or add {spell([ptx], style)} alone to cover {gpu_list(result.closed_by(ptx))} by JIT."


def gpu_list(gpus: Iterable[int]) -> str:
    return ", ".join(map(dotted, gpus))
