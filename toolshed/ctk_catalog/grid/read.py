"""Read a build grid from its TOML file."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from ..errors import Error
from ..model.release import Prefix
from .model import Grid, Package, Row, Rule
from .tables import Table

MAX_JOBS = 10_000
_STABLE_CPYTHON = re.compile(r"3\.(?:[6-9]|[1-9][0-9])(?:\.[0-9]{1,2})?")


def read(path: Path) -> Grid:
    top = Table.read(path)
    top.expect(optional=("row", "package"))
    rows = _rows(top)
    section = top.table("package")
    packages = []
    jobs = 0
    for name in section.values:
        table = Table(f"{top.place}, package {name!r}", section.table(name).values)
        package = _package(name, table, rows)
        packages.append(package)
        jobs += sum(len(row.pythons) for row in package.rows)
        if jobs > MAX_JOBS:
            raise top.error(f"the grid makes more than the limit of {MAX_JOBS:,} jobs. Split it.")
    if not packages:
        raise top.error("there is no package. Add a [package.NAME] header for each.")
    return Grid(rows, packages)


def _package(name: str, table: Table, shared: Sequence[Row]) -> Package:
    table.expect(optional=("archs", "archs_by_cuda", "override", "row"))
    rows = _rows(table) if "row" in table else shared
    if not rows:
        raise table.error("there is no row to build it for. Add a [[row]].")
    return Package(name, rows, _rules(table, rows), table)


def _rules(package: Table, rows: Sequence[Row]) -> list[Rule]:
    """Return the package's lists for particular versions, the most specific first."""
    rules = [_override(table) for table in package.tables("override")]
    rules += _by_cuda(package.table("archs_by_cuda"))
    seen = set()
    for rule in rules:
        if (rule.cuda, rule.torch) in seen:
            raise rule.table.error("these versions already have a list.")
        seen.add((rule.cuda, rule.torch))
        if not any(map(rule.applies_to, rows)):
            raise rule.table.error("none of the package's rows has these versions.")
    return sorted(rules, key=lambda rule: rule.precedence, reverse=True)


def _override(table: Table) -> Rule:
    table.expect("cuda", "torch", "archs")
    cuda = table.parsed("cuda", Prefix.parse)
    torch = table.parsed("torch", _torch)
    return Rule(cuda, torch.release, table)


def _by_cuda(table: Table) -> list[Rule]:
    rules = []
    for key, value in table.values.items():
        if isinstance(value, dict):  # to TOML, a bare 13.0 is the key 0 in the table 13
            minor = next(iter(value), 0)
            raise table.error(f'put the version in quotes, like "{key}.{minor}".')
        with table.blamed():
            cuda = Prefix.parse(key)
        rules.append(Rule(cuda, (), Table(f"{table.place} {key}", {"archs": value})))
    return rules


def _rows(parent: Table) -> list[Row]:
    rows = [_row(table) for table in parent.tables("row")]
    seen = set()
    for row in rows:
        if (row.cuda, row.torch) in seen:
            versions = f"CUDA {row.cuda} with torch {row.torch}"
            raise row.table.error(f"an earlier row already has {versions}.")
        seen.add((row.cuda, row.torch))
    return rows


def _row(table: Table) -> Row:
    table.expect("cuda", "torch", "python", optional=("archs",))
    return Row(
        cuda=table.parsed("cuda", _cuda),
        torch=table.parsed("torch", _torch),
        pythons=table.parsed("python", _pythons),
        table=table,
    )


def _cuda(text: str) -> Prefix:
    cuda = Prefix.parse(text)
    if len(cuda.numbers) == 1:
        raise Error(f"{text!r} is not one CUDA version; write it like 12.8 or 12.8.1.")
    return cuda


def _torch(text: str) -> Version:
    try:
        version = Version(text)
    except ValueError:
        version = None
    if version is None or len(version.release) not in (2, 3):
        raise Error(f"{text!r} is not a torch version; write it like 2.9.1.")
    return version


def _pythons(text: str) -> tuple[str, ...]:
    versions = re.findall(r"[^\s,;]+", text)
    if not versions:
        raise Error("'python' is empty.")
    for version in versions:
        if not _STABLE_CPYTHON.fullmatch(version):
            refused = "no free-threaded, dev or rc builds"
            raise Error(f"{version!r} is not a stable CPython like 3.12; {refused}.")
    return tuple(dict.fromkeys(versions))
