"""The command line: load and find as a program would, and say what happened and why."""

import argparse
import contextlib
import io
import json
import os
import sys
import warnings
from collections.abc import Mapping
from typing import NamedTuple, TypedDict

from ._artifact import Artifact
from ._choice import MAJOR_VARIABLE
from ._errors import suggestion
from ._file_choice import Finder
from ._file_messages import not_found
from ._file_search import FileSearch
from ._loader import Loader
from ._places import PATH_VARIABLE, ROOT_VARIABLE, confining_root
from ._results import DynamicLibNotFoundError, printable
from ._search import Search

_VARIABLES = (
    MAJOR_VARIABLE,
    ROOT_VARIABLE,
    PATH_VARIABLE,
    "CONDA_PREFIX",
    "CUDA_PATH",
    "CUDA_HOME",
)


class Copy(TypedDict):
    path: str | None
    found_via: str | None
    cuda_major: int | None


class Row(Copy):
    name: str
    reason: str | None
    error: str | None
    error_kind: str | None
    other_majors: list[Copy]


class ArtifactRow(Row):
    kind: str


class Report(TypedDict):
    python: str
    environment: dict[str, str]
    libraries: list[Row]
    artifacts: list[ArtifactRow]
    cuda_majors: list[int]
    mixed: bool
    warnings: list[str]


class _Cells(NamedTuple):
    label: str
    major: str
    found_via: str
    path: str


class _Asked(NamedTuple):
    libraries: list[str]
    artifacts: list[Artifact]


def main(loader: Loader, finder: Finder) -> int:
    """Run the command, and return its exit code."""
    parser = _parser()
    arguments = parser.parse_args()
    try:
        report = _report(loader, finder, _asked(loader, finder, arguments.names))
    except ValueError as error:
        parser.exit(2, f"Error: {error}\n")
    if arguments.json:
        text = json.dumps(report, indent=2)
    else:
        text = "\n".join(map(printable, _lines(report, in_full=bool(arguments.names))))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected Windows console lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stdout.write(f"{text}\n")  # print would write twice, and `head` may be gone by then
    has_failed = any(row["error"] for row in (*report["libraries"], *report["artifacts"]))
    return 1 if arguments.names and has_failed else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m {__package__}",
        description="Load NVIDIA's libraries, then find its headers, programs, static libraries "
        "and bitcode. Show why each copy won, or why there is none.",
        epilog="Exit codes: 0 done; 1 something that was named is missing or did not load; "
        "2 bad usage.",
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a library, or another file as NAME or KIND:NAME, where KIND is header, program, "
        "static_lib or bitcode; default: everything",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    return parser


def _asked(loader: Loader, finder: Finder, names: list[str]) -> _Asked:
    """Return what the names stand for. A bare one is a library or, failing that, every namesake."""
    catalog = loader.catalog
    if not names:
        available = [each for each in finder.artifacts if each.files]
        return _Asked([each.name for each in catalog.available], available)
    asked = _Asked([], [])
    for name in names:
        artifacts = [each for each in finder.artifacts if name in (each.name, each.label)]
        if name in catalog.libraries:
            asked.libraries.append(name)
        elif artifacts:
            asked.artifacts.extend(artifacts)
        else:
            others = [each.label if ":" in name else each.name for each in finder.artifacts]
            advice = suggestion(name, [*catalog.libraries, *others], catalog.owners)
            raise ValueError(f"Unknown name {name!r}. {advice}")
    return asked


def _report(loader: Loader, finder: Finder, asked: _Asked) -> Report:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = [_row(loader, name) for name in dict.fromkeys(asked.libraries)]
        artifacts = [_artifact_row(finder, each) for each in dict.fromkeys(asked.artifacts)]
    majors = set()
    for row in rows:
        for copy in (row, *row["other_majors"]):
            if copy["cuda_major"]:
                majors.add(copy["cuda_major"])
    return Report(
        python=f"{sys.version.split()[0]} on {sys.platform}, {sys.executable}",
        environment=_environment(loader, finder),
        libraries=rows,
        artifacts=artifacts,
        cuda_majors=sorted(majors),
        mixed=len(majors) > 1,
        warnings=list(dict.fromkeys(str(warning.message) for warning in caught)),
    )


def _environment(loader: Loader, finder: Finder) -> dict[str, str]:
    """Return the variables that steer the search and are set."""
    variables = list(_VARIABLES)
    for library in loader.catalog.available:
        variables += library.root_env_vars
    for artifact in finder.artifacts:
        variables += artifact.root_env_vars
    variables.append("PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH")
    return {variable: os.environ[variable] for variable in variables if os.environ.get(variable)}


def _empty_row(name: str) -> Row:
    return Row(
        name=name,
        path=None,
        found_via=None,
        cuda_major=None,
        reason=None,
        error=None,
        error_kind=None,
        other_majors=[],
    )


def _row(loader: Loader, name: str) -> Row:
    row = _empty_row(name)
    try:
        loaded = loader.load(name)
    except DynamicLibNotFoundError as error:
        row["error"] = str(error)
        row["error_kind"] = error.kind
    else:
        row["path"] = loaded.abs_path
        row["found_via"] = loaded.found_via
        row["cuda_major"] = loaded.cuda_major
        row["reason"] = loader.reasons[loaded._handle_uint]
    row["other_majors"] = _other_majors(loader, name, row["cuda_major"])
    return row


def _other_majors(loader: Loader, name: str, loaded_major: int | None) -> list[Copy]:
    """Return the first copy of each CUDA major that was not loaded."""
    library = loader.catalog.libraries[name]
    if not library.names:
        return []
    search = Search(loader.catalog, library, confining_root())
    search.resident = loader.process.copies()
    copies: dict[int, Copy] = {}
    for candidate in search.candidates():
        major = candidate.major
        if major and major != loaded_major and major not in copies:
            found_via = candidate.place.found_via
            copies[major] = Copy(path=candidate.full_path(), found_via=found_via, cuda_major=major)
    return list(copies.values())


def _artifact_row(finder: Finder, artifact: Artifact) -> ArtifactRow:
    row: ArtifactRow = {**_empty_row(artifact.name), "kind": artifact.kind}
    try:
        answer = finder.find(artifact)
    except RuntimeError as error:  # about this Windows or its registry; the other rows still count
        row["error"], row["error_kind"] = str(error), "not-found"
        return row
    if answer.file:
        row["path"] = answer.file.path
        row["found_via"] = answer.file.found_via
        row["cuda_major"] = answer.file.major
        row["reason"] = answer.reason
    else:
        row["error"] = not_found(answer.search, answer.pin)
        row["error_kind"] = "not-found" if artifact.files else "not-available"
    row["other_majors"] = _other_files(answer.search, row["cuda_major"])
    return row


def _other_files(first: FileSearch, found_major: int | None) -> list[Copy]:
    """Return the first copy of each CUDA major that was not chosen."""
    copies: dict[int, Copy] = {}
    with contextlib.suppress(RuntimeError):  # from a step that the finder itself never reached
        for file in FileSearch(first.catalog, first.artifact, first.root).files():
            if file.major and file.major != found_major:
                copy = Copy(path=file.path, found_via=file.found_via, cuda_major=file.major)
                copies.setdefault(file.major, copy)
    return list(copies.values())


def _lines(report: Report, in_full: bool) -> list[str]:
    """Return the report as text. Each error gets one line of the table, and more if *in_full*."""
    lines = [f"Python {report['python']}"]
    lines += [f"{variable}={value}" for variable, value in report["environment"].items()]
    if report["libraries"]:
        lines += ["", *_table("Library", {row["name"]: row for row in report["libraries"]})]
    if report["artifacts"]:
        by_label = {f"{row['kind']}:{row['name']}": row for row in report["artifacts"]}
        lines += ["", *_table("Artifact", by_label)]
    for row in (*report["libraries"], *report["artifacts"]):
        if in_full and row["error"]:
            lines += ["", *row["error"].split("\n")]
    notes = [f"Warning: {warning}" for warning in report["warnings"]]
    if report["mixed"]:
        majors = " and ".join(map(str, report["cuda_majors"]))
        notes.append(
            f"Mixed install: it has libraries of CUDA {majors}. {MAJOR_VARIABLE} pins one major."
        )
    return [*lines, "", *notes] if notes else lines


def _table(heading: str, rows: Mapping[str, Row]) -> list[str]:
    table = [_Cells(heading, "CUDA", "Found via", "Path")]
    for label, row in rows.items():
        headline = (row["error"] or "").partition("\n")[0]
        table.append(_cells(label, row, headline))
        if row["reason"]:
            table.append(_Cells("  because", "", "", row["reason"]))
        table += [_cells("  not used", copy) for copy in row["other_majors"]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]


def _cells(label: str, copy: Copy, otherwise: str = "") -> _Cells:
    major = str(copy["cuda_major"] or "-")
    return _Cells(label, major, copy["found_via"] or "-", copy["path"] or otherwise)
