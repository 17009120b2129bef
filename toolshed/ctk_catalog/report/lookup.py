"""Find what the names in a text stand for: libraries, files, symbols and wheels."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..model import names
from ..model.artifact import Artifact
from ..model.binary import Layout
from ..model.builds import Build
from ..model.companions import opener_of
from ..model.entry import Entry
from ..model.majors import MajorRange, majors_of_name
from ..model.package import PackageFormat
from ..model.reading import Row
from ..model.wheel_versions import Findings
from ..text import nearest
from ..workspace import Workspace
from .pasted import words_in
from .which import Answer, completed

# No input shows the driver's exports, so its functions are known by their form alone. Those of
# libcuda have two words after the cu, with few exceptions, which cuDNN and cuSPARSELt have not.
_DRIVER_FUNCTIONS = {
    "cuda": re.compile(
        r"cu(Init|Launch|Mem\w+|[A-Z][A-Za-z0-9]*[A-Z][a-z]{2}\w*|[A-Z]\w+[0-9]D\w*)"
    ),
    "nvml": re.compile(r"nvml[A-Z]\w+"),
}
_FIRST_WORDS = re.compile(r"[a-z]+[A-Z][a-z]+")  # the cuFile of cuFileRead
_FUNCTION = re.compile(r"_*(?:(?:cu|nv)[A-Z]?[a-z]+|nccl|npp[a-z]*)[A-Z][a-z]\w*")
# Libraries export a few names like `_init` and `add`, which in a message are only words.
_PLAIN_WORD = re.compile(r"_*(?:[A-Z]?[a-z]*|[A-Z]*)_*")
_WHEEL_VERSION = re.compile(r"-[0-9].*")
_LINK_LIBRARY = re.compile(r"(?:lib)?(.+)\.(?:lib|a)", re.IGNORECASE)
_MOST_SEARCHED_AS_TEXT = 20  # with more words, splitting each set of symbols is the quicker
_MOST_NEAREST = 3


@dataclass(frozen=True)
class Found:
    answers: list[Answer]
    unknown: dict[str, str] = field(default_factory=dict)  # names, each with what can be told
    nearest: list[str] = field(default_factory=list)  # to the first of those

    def lines(self) -> Iterator[str]:
        for answer in self.answers:
            yield from answer.lines()
        hint = f"The nearest: {', '.join(self.nearest)}." if self.nearest else ""
        for name, remark in self.unknown.items():
            verdict = f"{name} is no library, file or symbol that the catalog knows."
            yield " ".join(filter(None, (verdict, remark, hint)))
            hint = ""
        if not self.answers and not self.unknown:
            yield "The text names no library, file, symbol or wheel that the catalog knows."


class Lookup:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._catalog = workspace.catalog
        self._evidence = workspace.evidence

    def find(self, text: str) -> Found:
        """Answer for one name, or for the names in a message, its symbols first.

        In a message, a library's bare name counts only where nothing else is known.
        """
        words = words_in(text)
        texts = list(dict.fromkeys(word.text for word in words))
        is_message = len(texts) != 1
        files = {text: self._named(text) for text in texts}
        if not is_message and (answers := [*self._entries(texts[0]), *files[texts[0]]]):
            return Found(answers)
        others = [text for text in texts if not files[text] and "." not in text]
        if is_message:
            others = [text for text in others if not _PLAIN_WORD.fullmatch(text)]
        answers = list(self._symbols(others))
        # The wheel that has the symbol is the better advice for its library.
        explained = {answer.library for answer in answers}
        known = {answer.name for answer in answers} | {text for text in texts if files[text]}
        for found in files.values():
            answers += [answer for answer in found if answer.library not in explained]
        unknown = [text for text in texts if text not in known]
        if is_message:
            unknown = [text for text in unknown if self._looks_like_ours(text)]
        if not answers and not unknown:
            for word in words:
                found = [] if word.is_folder else list(self._entries(word.text))
                answers += [answer for answer in found if answer.packaged_with != "driver"]
        close = self._nearest(unknown[0]) if unknown and not answers else []
        return Found(answers, {text: self._remark_on(text) for text in unknown}, close)

    def _entries(self, name: str) -> Iterator[Answer]:
        for entry in self._entries_by_name.get(name.lower(), ()):
            answer = Answer(entry.name, getattr(entry, "kind", "library"), *_identity(entry))
            findings: Findings = dict.fromkeys(self._builds(entry.key), True)
            yield from completed(answer, entry, findings, self._evidence)

    def _named(self, name: str) -> list[Answer]:
        """Return the answers for a word that is the name of a file or of a wheel."""
        if "." in name and (answers := list(self._files(name))):
            return answers
        if link_library := _LINK_LIBRARY.fullmatch(name):
            return [each for each in self._entries(link_library[1]) if each.kind == "library"]
        return list(self._wheels(_WHEEL_VERSION.sub("", name).lower().replace("_", "-")))

    def _files(self, name: str) -> Iterator[Answer]:
        owner = self._catalog.owner(name)
        if owner and owner.in_driver:  # whose files bear the driver's version
            yield Answer(name, "file", *_identity(owner))
            return
        own_names = self._names_for(name.lower())
        for key in dict.fromkeys(key for each in own_names for key in self._keys_by_file[each]):
            builds = self._builds(key)
            findings = {build: _file_name(build.name) in own_names for build in builds}
            yield from self._answers(name, "file", key, findings)

    def _names_for(self, typed: str) -> list[str]:
        """Return the known names that answer for a link, libcudart.so, or a file's full version."""
        if typed.endswith(".so"):
            return [name for name in self._keys_by_file if f"{name}.".startswith(f"{typed}.")]
        while typed not in self._keys_by_file:
            typed, _, last_number = typed.rpartition(".")
            if ".so." not in typed or not last_number.isdecimal():
                return []
        return [typed]

    def _wheels(self, project: str) -> Iterator[Answer]:
        if keys := self._keys_by_project.get(project):
            builds = [build for key in keys for build in self._builds(key)]
            own = [each for each in builds if each.package and each.package.project == project]
            entries = [entry for entry in self._catalog.entries if entry.key in keys]
            key = entries[0].key if entries else min(keys)
            yield from self._answers(project, "wheel", key, dict.fromkeys(own, True))

    def _symbols(self, words: Sequence[str]) -> Iterator[Answer]:
        keys = self._keys_exporting(words) if words else {}
        for word in words:
            answers = []
            for key in keys.get(word, ()):
                findings = {build: build.has(word) for build in self._builds(key)}
                if any(findings.values()):
                    answers += self._answers(word, "symbol", key, findings)
            # cuDNN's front exports its whole interface, which is what programs link.
            fronts = {answer.library for answer in answers if not answer.companion}
            yield from (each for each in answers if not (each.companion and each.library in fronts))
            if not answers and (driver := self._driver_of(word)):
                yield Answer(word, "symbol", *_identity(driver))

    def _keys_exporting(self, words: Collection[str]) -> dict[str, list[str]]:
        """Return the libraries in which each word is a symbol, without building any set."""
        keys: dict[str, list[str]] = defaultdict(list)
        wanted = set(words)
        for key, lines in self._symbol_lines.items():
            found: set[str] = set()
            for line in lines:
                if len(wanted) > _MOST_SEARCHED_AS_TEXT or any(word in line for word in wanted):
                    found |= wanted.intersection(line.split())
            for word in found:
                keys[word].append(key)
        return keys

    def _driver_of(self, word: str) -> Entry | None:
        for library, form in _DRIVER_FUNCTIONS.items():
            if form.fullmatch(word) and word.lower() not in self._entries_by_name:
                first_words = _FIRST_WORDS.match(word)
                lines = self._symbol_lines.get(first_words[0].lower()) if first_words else None
                if not (first_words and any(first_words[0] in line for line in lines or ())):
                    return self._catalog.by_name.get(library)
        return None

    def _answers(self, name: str, kind: str, key: str, findings: Findings) -> list[Answer]:
        entry = self._catalog.by_key.get(key)
        if entry:
            answer = Answer(name, kind, *_identity(entry))
        elif opener := self._opener_of(next(iter(findings)).name):
            answer = Answer(name, kind, *_identity(opener), companion=key)
        else:
            answer = Answer(name, kind, key, "")
        return completed(answer, entry, findings, self._evidence)

    def _opener_of(self, file: str) -> Entry | None:
        """Return the library whose companion a file is, or whose alternative build it is."""
        plain = file.replace(".alt.", ".")
        return opener_of(self._catalog, plain) or self._catalog.owner(plain)

    def _looks_like_ours(self, word: str) -> bool:
        if names.is_library_file(word):
            return self._opener_of(word) is not None
        return bool(_FUNCTION.fullmatch(word)) and word.lower() not in self._entries_by_name

    def _remark_on(self, name: str) -> str:
        """Return what the form of an unknown name tells: its library, and perhaps its major."""
        owner = self._opener_of(name) if names.is_library_file(name) else None
        if owner is None:
            return ""
        recorded: dict[str, set[int]] = defaultdict(set)
        for build in self._builds(self._key_of(name)):
            if build.labels and build.platform.system is names.system_of(name):
                recorded[names.canonical(build.name)].update(each.major for each in build.labels)
        majors = majors_of_name(name, recorded) if owner.in_toolkit else MajorRange()
        of_major = "" if majors == MajorRange() else f", of {majors}"
        return f"It is named as a file of {owner.name}{of_major}."

    def _nearest(self, typed: str) -> list[str]:
        known = {entry.name for entry in self._catalog.entries} | {*self._keys_by_project}
        known.update(self._file_names)
        # Comparing takes long, so only the symbols that begin alike are compared.
        start = re.escape(typed.lstrip("_")[:2])
        begins_alike = re.compile(rf"(?<!\S)_*{start}\S*", re.IGNORECASE)
        for lines in () if "." in typed else self._symbol_lines.values():
            for line in lines:
                known.update(begins_alike.findall(line))
        return nearest(typed, known, _MOST_NEAREST)

    def _builds(self, key: str) -> list[Build]:
        """Return each file of a library or a stem, or of an artifact, oldest first."""
        if not isinstance(self._catalog.by_key.get(key), Artifact):
            return self._workspace.builds(key)
        builds = []
        for record in self._evidence:
            for row in record.artifacts:
                if (entry := self._catalog.entry_of(row)) and entry.key == key:
                    in_wheel = row.layout is Layout.WHEEL
                    file = (row.name, row.platform, row.package, in_wheel)
                    builds.append(Build(*file, "", (record.label,), self._evidence))
        return builds

    def _key_of(self, file: str) -> str:
        owner = self._catalog.owner(file)
        return owner.key if owner else (names.stem(file) or file).lower()

    @cached_property
    def _entries_by_name(self) -> dict[str, list[Entry]]:
        entries = defaultdict(list)
        for entry in self._catalog.entries:
            entries[entry.name.lower()].append(entry)
        return dict(entries)

    @cached_property
    def _file_names(self) -> dict[str, list[str]]:
        """The name of every file that is catalogued or was seen, with the keys that have it."""
        keys: dict[str, list[str]] = defaultdict(list)
        for entry in self._catalog.entries:
            for name_field in entry.NAME_FIELDS.values():
                for name in entry.values(name_field):
                    keys[name].append(entry.key)
        readings = self._evidence.readings
        seen = {row.name for each in readings for row in (*each.libraries, *each.companions)}
        for name in sorted(seen):
            keys[name].append(self._key_of(name))
        return keys

    @cached_property
    def _keys_by_file(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = defaultdict(list)
        for name, own in self._file_names.items():
            keys[_file_name(name)] += own
        return dict(keys)

    @cached_property
    def _keys_by_project(self) -> dict[str, list[str]]:
        """The catalogued libraries of each wheel, or where it has none, whatever else it has."""
        rows: dict[str, dict[str, Row]] = defaultdict(dict)
        for reading in self._evidence.readings:
            package = reading.origin.package
            if package and package.format is PackageFormat.WHEEL:
                rows[package.project].update((row.name, row) for row in reading.rows)
        keys = {}
        for project, own in rows.items():
            entries = [entry for entry in map(self._catalog.entry_of, own.values()) if entry]
            libraries = [entry for entry in entries if not isinstance(entry, Artifact)]
            stems = {self._key_of(name) for name in own if names.is_library_file(name)}
            keys[project] = sorted({entry.key for entry in libraries or entries} or stems)
        return keys

    @cached_property
    def _symbol_lines(self) -> dict[str, list[str]]:
        """Every set of symbols that each library had, as one line of names."""
        rows = {
            (row.name, row.symbols) for each in self._evidence.readings for row in each.libraries
        }
        lines: dict[str, dict[str, str]] = defaultdict(dict)
        for name, digest in sorted(rows):
            key = self._key_of(name)
            if digest and digest not in lines[key]:
                lines[key][digest] = self._evidence.symbol_line(digest)
        for key in sorted({self._key_of(name) for name, digest in rows if not digest}):
            for build in self._workspace.builds(key):  # which may borrow the tool's own symbols
                if build.digest and build.digest not in lines[key]:
                    lines[key][build.digest] = build.evidence.symbol_line(build.digest)
        return {key: list(own.values()) for key, own in lines.items()}


def _identity(entry: Entry) -> tuple[str, str]:
    return entry.key, entry.packaged_with


def _file_name(name: str) -> str:
    """Return a name as it is looked up. A header's marker may have a folder in it."""
    return name.lower().rpartition("/")[2]
