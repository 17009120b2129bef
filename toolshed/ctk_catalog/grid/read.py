"""Read a build grid: rows of CUDA, torch and Python versions, and the packages built for them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from ..errors import Error
from ..model.release import Prefix
from .tables import Table

MAX_JOBS = 10_000
_STABLE_CPYTHON = re.compile(r"3\.(?:[6-9]|[1-9][0-9])(?:\.[0-9]{1,2})?")


class Row(NamedTuple):
    release: Prefix
    torch_version: Version
    pythons: tuple[str, ...]
    table: Table

    @property
    def cuda(self) -> str:
        return str(self.release)

    @property
    def torch(self) -> str:
        return str(self.torch_version)


class Rule(NamedTuple):
    """A package's list for the rows whose versions begin with these numbers."""

    cuda: Prefix
    torch: tuple[int, ...]
    table: Table

    def applies_to(self, row: Row) -> bool:
        torch = (*row.torch_version.release, 0)  # 2.9 is 2.9.0
        return (
            row.release.numbers[: len(self.cuda.numbers)] == self.cuda.numbers
            and torch[: len(self.torch)] == self.torch
        )


class Package(NamedTuple):
    name: str
    rows: Sequence[Row]
    rules: Sequence[Rule]  # the most specific first
    table: Table


class Grid(NamedTuple):
    rows: Sequence[Row]  # the shared ones
    packages: Sequence[Package]


def read(path: Path) -> Grid:
    top = Table.read(path)
    top.expect(optional=("row", "package"))
    rows = _rows(top)
    section = top.table("package")
    packages: list[Package] = []
    jobs = 0
    for name in section.values:
        packages.append(
            _package(
                name, Table(f"{top.place}, package {name!r}", section.table(name).values), rows
            )
        )
        jobs += sum(len(row.pythons) for row in packages[-1].rows)
        if jobs > MAX_JOBS:
            raise top.error(f"the grid makes more than the limit of {MAX_JOBS:,} jobs. Split it.")
    if not packages:
        raise top.error("there is no package. Add a [package.NAME] header for each.")
    return Grid(rows, packages)


def _package(name: str, table: Table, shared: Sequence[Row]) -> Package:
    table.expect(optional=("archs", "archs_by_cuda", "override", "row"))
    rows = _rows(table) if "row" in table.values else shared
    if not rows:
        raise table.error("there is no row to build it for. Add a [[row]].")
    rules: dict[tuple[Prefix, tuple[int, ...]], Rule] = {}
    for rule in (
        *map(_override, table.tables("override")),
        *_by_cuda(table.table("archs_by_cuda")),
    ):
        if rules.setdefault((rule.cuda, rule.torch), rule) is not rule:
            raise rule.table.error("these versions already have a list.")
        if not any(map(rule.applies_to, rows)):
            raise rule.table.error("none of the package's rows has these versions.")
    ranked = sorted(
        rules.values(), key=lambda rule: (not rule.torch, -len(rule.cuda.numbers), -len(rule.torch))
    )
    return Package(name, rows, ranked, table)


def _override(table: Table) -> Rule:
    table.expect("cuda", "torch", "archs")
    cuda, torch = table.text("cuda"), table.text("torch")
    with table.blamed():
        return Rule(Prefix.parse(cuda), _torch(torch).release, table)


def _by_cuda(table: Table) -> list[Rule]:
    rules = []
    for cuda, value in table.values.items():
        if isinstance(value, dict):
            raise table.error(f'put the version in quotes, like "{cuda}.{next(iter(value), 0)}".')
        with table.blamed():
            rules.append(
                Rule(Prefix.parse(cuda), (), Table(f"{table.place} {cuda}", {"archs": value}))
            )
    return rules


def _rows(parent: Table) -> list[Row]:
    rows = [_row(table) for table in parent.tables("row")]
    seen = set()
    for row in rows:
        if (row.release, row.torch_version) in seen:
            raise row.table.error(
                f"an earlier row already has CUDA {row.cuda} with torch {row.torch}."
            )
        seen.add((row.release, row.torch_version))
    return rows


def _row(table: Table) -> Row:
    table.expect("cuda", "torch", "python", optional=("archs",))
    cuda, torch, python = map(table.text, ("cuda", "torch", "python"))
    with table.blamed():
        if len((release := Prefix.parse(cuda)).numbers) == 1:
            raise Error(f"{cuda!r} is not one CUDA version; write it like 12.8 or 12.8.1.")
        return Row(release, _torch(torch), _pythons(python), table)


def _torch(text: str) -> Version:
    try:
        if len((version := Version(text)).release) in (2, 3):
            return version
    except ValueError:
        pass
    raise Error(f"{text!r} is not a torch version; write it like 2.9.1.")


def _pythons(text: str) -> tuple[str, ...]:
    versions = re.findall(r"[^\s,;]+", text)
    if not versions:
        raise Error("'python' is empty.")
    for version in versions:
        if not _STABLE_CPYTHON.fullmatch(version):
            raise Error(
                f"{version!r} is not a stable CPython like 3.12; no free-threaded, dev or rc builds."
            )
    return tuple(dict.fromkeys(versions))
