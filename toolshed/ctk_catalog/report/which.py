"""Answer `ctk-catalog which`: what a name is, which releases have it, and what to install."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from ..generate.view import spans
from ..model import names
from ..model.artifact import ArtifactFile
from ..model.catalog import Catalog
from ..model.entry import Entry
from ..model.evidence import Evidence, RecordKey, Row
from ..model.exports import Exports, Readings
from ..model.package import wheel_named
from ..model.release import Label, Release
from ..text import natural

# The rest of a linker's message: cudaMalloc@libcudart.so.12, or "cudaMalloc, version ...".
_AROUND_A_SYMBOL = re.compile(r".*undefined symbol:\s*|[@,].*")

_Seen = list[tuple[RecordKey, Row]]


@dataclass(frozen=True)
class InMajor:
    major: int
    releases: str  # as ranges; empty for what is packaged separately
    files: list[str]
    install: str  # a requirement for pip; empty if no wheel was seen to have it


@dataclass(frozen=True)
class Answer:
    name: str
    kind: str  # "library", "file", "symbol", or a kind of artifact
    library: str
    packaged_with: str  # empty for a file that the catalog leaves out
    releases: list[str]
    platforms: list[str]
    majors: list[InMajor]  # newest first

    def lines(self) -> Iterator[str]:
        what = {"file": f"a file of {self.library}", "symbol": f"a symbol of {self.library}"}
        on = f", on {', '.join(self.platforms)}" if self.platforms else ""
        yield f"{self.name} is {what.get(self.kind, f'a {self.kind}')}{on}."
        for each in self.majors:
            yield f"  CUDA {each.major}: {each.releases or 'packaged separately'}"
            yield f"    {', '.join(each.files)}"
            if each.install:
                yield f"    pip install {shlex.quote(each.install)}"
        if self.packaged_with == "driver":
            yield "  It comes with the NVIDIA driver. No wheel or toolkit has it."
        elif not self.majors:
            yield "  The catalog has it, but no recorded release does."


class Index:
    def __init__(
        self, catalog: Catalog, evidence: Evidence, exports: Mapping[str, Exports]
    ) -> None:
        self._catalog = catalog
        self._exports = exports
        self._seen: dict[str, _Seen] = defaultdict(list)  # by entry, or by stem if it has none
        self._everything: _Seen = []
        for record in evidence:
            for row in record.rows:
                self._everything.append((record.key, row))
                entry = catalog.entry_of(row)
                self._seen[entry.key if entry else _stem(row.name)].append((record.key, row))

    def answers(self, typed: str) -> list[Answer]:
        """Return all that a name stands for. Symbols are read only if it is nothing else."""
        name = typed.strip().strip("'\"`")
        file_name = name.replace("\\", "/").rpartition("/")[2]
        found = [*self._entries(name), *self._files(file_name)]
        return found or list(self._symbols(_AROUND_A_SYMBOL.sub("", name)))

    def nearest(self, typed: str) -> list[str]:
        known = {entry.name for entry in self._catalog.entries}
        for entry in self._catalog.entries:
            known.update(_files_of(entry))
        for exports in self._exports.values():
            known |= exports.symbols()
        by_lower_case = {name.lower(): name for name in sorted(known)}
        close = get_close_matches(typed.lower(), by_lower_case, 3, cutoff=0.6)
        return [by_lower_case[name] for name in close]

    def _entries(self, name: str) -> Iterator[Answer]:
        for entry in self._catalog.entries:
            if entry.name.lower() == name.lower():
                kind = getattr(entry, "kind", "library")
                yield self._answer(entry.name, kind, entry.key, self._seen[entry.key])

    def _files(self, name: str) -> Iterator[Answer]:
        keys = {entry.key: None for entry in self._catalog.entries} | dict.fromkeys(self._seen)
        for key in keys:
            entry = self._catalog.by_key.get(key)
            if entry and entry.name.lower() == name.lower():
                continue  # a program, which is named as its file is
            seen = [(where, row) for where, row in self._seen[key] if _is_file(name, row.name)]
            authored = _files_of(entry) if entry else []
            if seen or any(_is_file(name, file) for file in authored):
                yield self._answer(name, "file", key, seen)

    def _symbols(self, name: str) -> Iterator[Answer]:
        for library, exports in self._exports.items():
            having = exports.readings_with(name)
            for read in _by_agreeing_platforms(having, exports.read):
                found_in = having & read
                seen = [(where, row) for where, row in self._seen[library] if where in found_in]
                if seen:
                    yield self._answer(name, "symbol", library, seen, read)

    def _answer(
        self, name: str, kind: str, key: str, seen: _Seen, read: Readings = frozenset()
    ) -> Answer:
        """*read* are the records that could have shown it, if not all that have the entry."""
        entry = self._catalog.by_key.get(key)
        labels = sorted({where.label for where, _ in seen})
        records = read or {where for where, _ in self._seen[key]}
        looked_at = {where.label for where in records}
        # A later version of its wheel may have dropped the whole library.
        others = [each for each in self._everything if not read or each[0] in read]
        majors = sorted({label.major for label in labels}, reverse=True)
        return Answer(
            name=name,
            kind=kind,
            library=key,
            packaged_with=entry.packaged_with if entry else "",
            releases=[str(label) for label in labels],
            platforms=sorted({where.platform.value for where, _ in seen}),
            majors=[_in_major(major, seen, looked_at, others) for major in majors],
        )


def _by_agreeing_platforms(having: Readings, read: Readings) -> list[Readings]:
    """Split the readings of the platforms that have a symbol, where they disagree on a release."""
    groups: list[Readings] = []
    for platform in sorted({key.platform for key in having}):
        own = frozenset(key for key in read if key.platform is platform)
        for place, group in enumerate(groups):
            present = {key.label for key in (group | own) & having}
            if present.isdisjoint(key.label for key in (group | own) - having):
                groups[place] = group | own
                break
        else:
            groups.append(own)
    return groups


def _in_major(major: int, seen: _Seen, looked_at: Iterable[Label], others: _Seen) -> InMajor:
    seen = [(where, row) for where, row in seen if where.label.major == major]
    of_major = [each for each in looked_at if isinstance(each, Release) and each.major == major]
    ranges = []
    for span in spans({where.label for where, _ in seen}, sorted(of_major)):
        ranges.append(" to ".join(dict.fromkeys(map(str, (span.first, span.last)))))
    files = list(dict.fromkeys(row.name for _, row in reversed(seen)))
    everything = [row for where, row in others if where.label.major == major]
    install = _requirement([row for _, row in seen], everything)
    return InMajor(major, ", ".join(ranges), files, install)


def _requirement(having: list[Row], everything: list[Row]) -> str:
    """Return the wheel to install, with bounds where its other versions lack what was asked for."""
    wheels = [package for row in having if (package := wheel_named(row.source))]
    if not wheels:
        return ""
    project = wheels[-1].project
    own = sorted({each.version for each in wheels if each.project == project}, key=natural)
    all_wheels = [package for row in everything if (package := wheel_named(row.source))]
    known = sorted({each.version for each in all_wheels if each.project == project}, key=natural)
    if len(own) == 1 and known != own:
        return f"{project}=={own[0]}" if own[0] != known[-1] else f"{project}>={own[0]}"
    bounds = []
    # From CUDA 13 on a project's name has no major, so the lower bound is what selects it.
    # And an artifact may be missing from versions of which the evidence has no other trace.
    if own[0] != known[0] or "-cu1" not in project or isinstance(having[0], ArtifactFile):
        bounds.append(f">={own[0]}")
    if own[-1] != known[-1]:
        bounds.append(f"<={own[-1]}")
    return project + ",".join(bounds)


def _files_of(entry: Entry) -> list[str]:
    files: list[str] = []
    for field in entry.NAME_FIELDS.values():
        files += entry.values(field)
    return files


def _is_file(typed: str, name: str) -> bool:
    """A SONAME also answers for its link, libcudart.so, and for its file, libcudart.so.12.9.79."""
    typed, name = typed.lower(), name.lower().rpartition("/")[2]
    if ".so" in name and typed.endswith(".so"):
        return name.startswith(typed)
    return typed == name or (
        ".so." in name and re.fullmatch(rf"{re.escape(name)}(\.\d+)+", typed) is not None
    )


def _stem(name: str) -> str:
    return (names.stem(name) or name).lower()
