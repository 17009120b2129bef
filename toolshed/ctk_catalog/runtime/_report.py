"""The command line: load each library as a program would, and say what happened and why."""

import argparse
import io
import json
import os
import sys
import warnings
from typing import NamedTuple, TypedDict

from ._choice import MAJOR_VARIABLE
from ._errors import not_offered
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


class Report(TypedDict):
    python: str
    environment: dict[str, str]
    libraries: list[Row]
    cuda_majors: list[int]
    mixed: bool
    warnings: list[str]


class _Cells(NamedTuple):
    label: str
    major: str
    found_via: str
    path: str


def main(loader: Loader) -> int:
    """Run the command, and return its exit code."""
    parser = _parser()
    arguments = parser.parse_args()
    catalog = loader.catalog
    try:
        for name in arguments.names:
            if name not in catalog.libraries:
                raise not_offered(catalog, name)
        report = _report(loader, arguments.names or [each.name for each in catalog.available])
    except (DynamicLibNotFoundError, ValueError) as error:
        parser.exit(2, f"Error: {error}\n")
    if arguments.json:
        text = json.dumps(report, indent=2)
    else:
        text = "\n".join(map(printable, _lines(report, in_full=bool(arguments.names))))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected Windows console lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stdout.write(f"{text}\n")  # print would write twice, and `head` may be gone by then
    has_failed = any(row["error"] for row in report["libraries"])
    return 1 if arguments.names and has_failed else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m {__package__}",
        description="Load NVIDIA's libraries and show why each copy won, or why none loaded.",
        epilog="Exit codes: 0 done; 1 a library that was named did not load; 2 bad usage.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every library")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    return parser


def _report(loader: Loader, names: list[str]) -> Report:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = [_row(loader, name) for name in dict.fromkeys(names)]
    majors = set()
    for row in rows:
        for copy in (row, *row["other_majors"]):
            if copy["cuda_major"]:
                majors.add(copy["cuda_major"])
    return Report(
        python=f"{sys.version.split()[0]} on {sys.platform}, {sys.executable}",
        environment=_environment(loader),
        libraries=rows,
        cuda_majors=sorted(majors),
        mixed=len(majors) > 1,
        warnings=list(dict.fromkeys(str(warning.message) for warning in caught)),
    )


def _environment(loader: Loader) -> dict[str, str]:
    """Return the variables that steer the search and are set."""
    variables = list(_VARIABLES)
    for library in loader.catalog.available:
        variables += library.root_env_vars
    variables.append("PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH")
    return {variable: os.environ[variable] for variable in variables if os.environ.get(variable)}


def _row(loader: Loader, name: str) -> Row:
    row = Row(
        name=name,
        path=None,
        found_via=None,
        cuda_major=None,
        reason=None,
        error=None,
        error_kind=None,
        other_majors=[],
    )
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


def _lines(report: Report, in_full: bool) -> list[str]:
    """Return the report as text. Each error gets one line of the table, and more if *in_full*."""
    lines = [f"Python {report['python']}"]
    lines += [f"{variable}={value}" for variable, value in report["environment"].items()]
    lines += ["", *_table(report["libraries"])]
    for row in report["libraries"]:
        if in_full and row["error"]:
            lines += ["", *row["error"].split("\n")]
    notes = [f"Warning: {warning}" for warning in report["warnings"]]
    if report["mixed"]:
        majors = " and ".join(map(str, report["cuda_majors"]))
        notes.append(
            f"Mixed install: it has libraries of CUDA {majors}. {MAJOR_VARIABLE} pins one major."
        )
    return [*lines, "", *notes] if notes else lines


def _table(rows: list[Row]) -> list[str]:
    table = [_Cells("Library", "CUDA", "Found via", "Path")]
    for row in rows:
        headline = (row["error"] or "").partition("\n")[0]
        table.append(_cells(row["name"], row, headline))
        if row["reason"]:
            table.append(_Cells("  because", "", "", row["reason"]))
        table += [_cells("  not used", copy) for copy in row["other_majors"]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]


def _cells(label: str, copy: Copy, otherwise: str = "") -> _Cells:
    major = str(copy["cuda_major"] or "-")
    return _Cells(label, major, copy["found_via"] or "-", copy["path"] or otherwise)
