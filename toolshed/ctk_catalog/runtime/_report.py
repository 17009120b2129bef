"""The command line: load each library as a program would, and say what happened."""

import argparse
import io
import json
import os
import sys
import warnings
from typing import TypedDict

from . import _settings
from ._errors import not_offered, printable
from ._loader import Loader
from ._results import DynamicLibNotFoundError
from ._search import Search

_VARIABLES = (
    _settings.MAJOR_VARIABLE,
    _settings.ROOT_VARIABLE,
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


def main(loader: Loader) -> int:
    parser = argparse.ArgumentParser(
        prog=f"python -m {__package__}",
        description="Load NVIDIA's libraries and show where each came from, or why it did not load.",
        epilog="Exit codes: 0 done; 1 a library that was named did not load; 2 bad usage.",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="like cudart or cublas; default: every library"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    arguments = parser.parse_args()
    try:
        for name in arguments.names:
            if name not in loader.catalog.libraries:
                raise not_offered(loader.catalog, name)
        report = _report(
            loader, arguments.names or [library.name for library in loader.catalog.available]
        )
    except (DynamicLibNotFoundError, ValueError) as error:
        parser.exit(2, f"Error: {error}\n")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a redirected Windows console lacks most characters
    lines = map(printable, _lines(report, in_full=bool(arguments.names)))
    text = json.dumps(report, indent=2) if arguments.json else "\n".join(lines)
    sys.stdout.write(
        f"{text}\n"
    )  # print would write twice, and `head` may be gone by the second time
    return int(bool(arguments.names) and any(row["error"] for row in report["libraries"]))


def _report(loader: Loader, names: list[str]) -> Report:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = [_row(loader, name) for name in dict.fromkeys(names)]
    copies = (copy for row in rows for copy in (row, *row["other_majors"]))
    majors = sorted({copy["cuda_major"] for copy in copies if copy["cuda_major"]})
    own = (variable for library in loader.catalog.available for variable in library.root_env_vars)
    variables = (*_VARIABLES, *own, "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH")
    return {
        "python": f"{sys.version.split()[0]} on {sys.platform}, {sys.executable}",
        "environment": {
            variable: os.environ[variable] for variable in variables if os.environ.get(variable)
        },
        "libraries": rows,
        "cuda_majors": majors,
        "mixed": len(majors) > 1,
        "warnings": list(dict.fromkeys(str(warning.message) for warning in caught)),
    }


def _row(loader: Loader, name: str) -> Row:
    row = Row(
        name=name,
        path=None,
        found_via=None,
        cuda_major=None,
        error=None,
        error_kind=None,
        other_majors=[],
    )
    try:
        loaded = loader.load(name)
        row.update(
            {
                "path": loaded.abs_path,
                "found_via": loaded.found_via,
                "cuda_major": loaded.cuda_major,
            }
        )
    except DynamicLibNotFoundError as error:
        row["error"] = str(error)
        row["error_kind"] = error.kind
    library = loader.catalog.libraries[name]
    seen = {None, row["cuda_major"]}
    for candidate in (
        Search(loader.catalog, library, _settings.confining_root()).candidates()
        if library.names
        else ()
    ):
        if candidate.major not in seen:
            seen.add(candidate.major)
            row["other_majors"].append(
                Copy(
                    path=candidate.full_path(),
                    found_via=candidate.found_via,
                    cuda_major=candidate.major,
                )
            )
    return row


def _lines(report: Report, in_full: bool) -> list[str]:
    lines = [
        f"Python {report['python']}",
        *(f"{name}={value}" for name, value in report["environment"].items()),
        "",
    ]
    table = [("Library", "CUDA", "Found via", "Path")]
    for row in report["libraries"]:
        table.append((row["name"], *_cells(row, (row["error"] or "").partition("\n")[0])))
        table += [("  not used", *_cells(copy)) for copy in row["other_majors"]]
    widths = [max(len(cells[column]) for cells in table) for column in range(3)]
    lines += ["  ".join(map(str.ljust, cells, (*widths, 0))) for cells in table]
    for row in report["libraries"] if in_full else ():
        lines += ["", *row["error"].split("\n")] if row["error"] else []
    notes = [f"Warning: {warning}" for warning in report["warnings"]]
    if report["mixed"]:
        majors = " and ".join(map(str, report["cuda_majors"]))
        notes.append(
            f"Mixed install: it has libraries of CUDA {majors}. {_settings.MAJOR_VARIABLE} pins one major."
        )
    return [*lines, "", *notes] if notes else lines


def _cells(copy: Copy, otherwise: str = "") -> tuple[str, str, str]:
    return str(copy["cuda_major"] or "-"), copy["found_via"] or "-", copy["path"] or otherwise
