"""`ctk-catalog audit`: all that there is to say about some inputs, as text or as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..arch import capabilities
from ..arch.report import coverage_rows, paragraphs
from ..arch.toolkits import Toolkits
from ..model.release import matching
from ..text import columns, natural
from ..workspace import Workspace
from . import inputs
from .history import History
from .judge import Asked, Judge, Verdict
from .links import Link
from .needs import listed

_PACKAGED_WITH = {"driver": "driver", "other": "packaged separately"}
_MOST_SKIPPED_NAMED = 5


@dataclass(frozen=True)
class Audit:
    verdicts: list[Verdict]
    remarks: list[str]  # on the run as a whole

    @property
    def problems(self) -> list[str]:
        found = []
        for verdict in self.verdicts:
            found += [f"{verdict.binary.file}: {problem}" for problem in verdict.problems]
        return found

    @property
    def notes(self) -> list[str]:
        """What the text says and the JSON has no key for."""
        found = []
        for verdict in self.verdicts:
            found += [f"{verdict.binary.file}: {note}" for note in verdict.notes]
        return found + self.remarks

    def as_json(self) -> dict[str, object]:
        return {"binaries": list(map(_as_json, self.verdicts)), "problems": self.problems}

    def lines(self) -> Iterator[str]:
        plain = list(filter(_has_nothing_to_show, self.verdicts))
        for verdict in self.verdicts:
            if not _has_nothing_to_show(verdict):
                yield f"{verdict.binary.file} ({verdict.binary.contents.platform})"
                yield from (f"  {line}".rstrip() for line in _details(verdict))
                yield ""
        if plain:
            yield "No toolkit library, and no code for an NVIDIA GPU"
            yield from (f"  {verdict.binary.file}" for verdict in plain)
            yield ""
        yield from self.remarks
        yield "Problems" if self.problems else "No problem was found."
        yield from (f"  {problem}" for problem in self.problems)


def audit(
    arguments: Sequence[str], typed_release: str | None, gpus: Sequence[str], workspace: Workspace
) -> Audit:
    """Audit the inputs for the release and the GPUs, all as the user typed them."""
    asked = _asked(typed_release, gpus, workspace)
    found = inputs.read(arguments, workspace.catalog)
    history = History(workspace, found.linked_names(), found.untagged_cuda_names())
    toolkits = Toolkits(history.evidence)
    verdicts = []
    for package in found.packages:
        verdicts += Judge(package, asked, history, toolkits).verdicts()
    verdicts.sort(key=lambda verdict: natural(verdict.binary.file))
    remarks = list(_not_audited(found))
    if typed_release and typed_release.strip() != str(asked.release):
        remarks.append(f"{typed_release.strip()} was taken for {asked.release}.")
    return Audit(verdicts, remarks)


def _asked(typed_release: str | None, gpus: Sequence[str], workspace: Workspace) -> Asked:
    """Refuse a mistyped flag before the inputs are read."""
    if typed_release is None and not gpus:
        return Asked(None, [])
    toolkits = Toolkits(workspace.evidence)
    release = None if typed_release is None else matching(typed_release, toolkits.releases)[-1]
    return Asked(release, capabilities.parse(gpus, toolkits))


def _not_audited(found: inputs.Found) -> Iterator[str]:
    by_reason = defaultdict(list)
    for skipped in found.skipped:
        by_reason[skipped.reason].append(skipped.path)
    for reason, paths in by_reason.items():
        yield f"Skipped ({reason}): {listed(paths, _MOST_SKIPPED_NAMED)}."
    for name in found.without_binaries:
        yield f"{name} holds no binary to audit."


def _as_json(verdict: Verdict) -> dict[str, object]:
    lowest = verdict.needs.lowest_release
    return {
        "file": verdict.binary.file,
        "cubin": _targets(verdict, "cubin"),
        "ptx": _targets(verdict, "ptx"),
        "links": [link.name for link in verdict.links],
        "lowest_release": str(lowest) if lowest else None,
    }


def _targets(verdict: Verdict, kind: str) -> list[str] | None:
    if verdict.binary.contents.gpu_code is None:
        return None
    codes = sorted(verdict.coverage.codes) if verdict.coverage else []
    return [str(code.target) for code in codes if code.is_ptx == (kind == "ptx")]


def _has_nothing_to_show(verdict: Verdict) -> bool:
    gpu_code = verdict.binary.contents.gpu_code
    if verdict.links or verdict.notes or gpu_code is None:
        return False
    return not (gpu_code.units or gpu_code.other_kinds)


def _details(verdict: Verdict) -> list[str]:
    rows = [("Links", ", ".join(map(_link, verdict.links)) or "no toolkit library")]
    if verdict.needs.links:
        rows.append(("Lowest release", str(verdict.needs.lowest_release or "unknown")))
    for title, kind in (("Machine code", "cubin"), ("PTX", "ptx")):
        targets = _targets(verdict, kind)
        rows.append((title, "unknown" if targets is None else " ".join(targets) or "none"))
    gpu_code = verdict.binary.contents.gpu_code
    if gpu_code and gpu_code.other_kinds:
        rows.append(("Not counted", ", ".join(sorted(gpu_code.other_kinds))))
    lines = columns(rows)
    if verdict.coverage:
        heading = f"By the rules of {verdict.coverage.toolkit}"
        lines = paragraphs(lines, coverage_rows(verdict.coverage, heading))
    return paragraphs(lines, verdict.notes)


def _link(link: Link) -> str:
    origin = "bundled" if link.is_bundled else _PACKAGED_WITH.get(link.packaged_with)
    return f"{link.name} ({origin})" if origin else link.name
