"""Read a build grid from its TOML file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..arch.toolkits import Toolkits
from ..model.platform import Platform
from ..model.release import Prefix, is_latest
from . import values
from .model import Grid, Package, Row, Rule, on_platform
from .tables import Table, advice_for

MAX_JOBS = 10_000
_PACKAGE_KEYS = ("archs", "archs_by_cuda", "override", "row", "platforms", "builds_from")


def read(path: Path, toolkits: Toolkits, only: Sequence[str] = ()) -> Grid:
    """Read the whole grid, and keep the packages named in *only*, or all of them."""
    top = Table.read(path)
    top.expect(optional=("row", "package"))
    rows = _rows(top, toolkits)
    section = top.table("package")
    packages = {}
    jobs = 0
    for name in section.values:
        table = Table(f"{top.place}, package {name!r}", section.table(name).values)
        packages[name] = _package(name, table, rows, toolkits)
        jobs += _count_jobs(packages[name])
        if jobs > MAX_JOBS:
            raise top.error(f"the grid makes more than the limit of {MAX_JOBS:,} jobs. Split it.")
    if not packages:
        raise top.error("there is no package. Add a [package.NAME] header for each.")
    for name in only:
        if name not in packages:
            raise top.error(
                f"there is no package {name!r}. {advice_for(name, packages, 'packages')}"
            )
    return Grid(rows, [package for name, package in packages.items() if name in only or not only])


def _count_jobs(package: Package) -> int:
    return sum(len(row.pythons) * len(row.platforms_for(package.platforms)) for row in package.rows)


def _package(name: str, table: Table, shared: Sequence[Row], toolkits: Toolkits) -> Package:
    table.expect(optional=_PACKAGE_KEYS)
    rows = _rows(table, toolkits) if "row" in table else shared
    if not rows:
        raise table.error("there is no row to build it for. Add a [[row]].")
    platforms = _platforms(table)
    if not any(row.platforms_for(platforms) for row in rows):
        raise table.error("none of its rows has one of its platforms.")
    _refuse_repeats(rows, platforms)
    builds_from = table.text("builds_from").lower() if "builds_from" in table else "arch_list"
    if builds_from not in ("arch_list", "gencode"):
        raise table.error('\'builds_from\' must be "arch_list" or "gencode".')
    rules = _rules(table, rows, toolkits)
    return Package(name, rows, rules, platforms, builds_from == "gencode", table)


def _rules(package: Table, rows: Sequence[Row], toolkits: Toolkits) -> list[Rule]:
    """Return the package's lists for particular versions, the most specific first."""
    rules = [_override(table, toolkits) for table in package.tables("override")]
    rules += _by_cuda(package.table("archs_by_cuda"), toolkits)
    seen = set()
    for rule in rules:
        if (rule.cuda, rule.torch) in seen:
            raise rule.table.error("these versions already have a list.")
        seen.add((rule.cuda, rule.torch))
        if not any(map(rule.applies_to, rows)):
            raise rule.table.error("none of the package's rows has these versions.")
    return sorted(rules, key=lambda rule: rule.precedence, reverse=True)


def _override(table: Table, toolkits: Toolkits) -> Rule:
    table.expect("cuda", "torch", "archs")
    cuda = table.parsed("cuda", partial(_cuda, toolkits=toolkits))
    torch = table.parsed("torch", values.torch)
    return Rule(cuda, torch.release, table)


def _by_cuda(table: Table, toolkits: Toolkits) -> list[Rule]:
    rules = []
    for key, value in table.values.items():
        if isinstance(value, dict):  # to TOML, a bare 13.0 is the key 0 in the table 13
            minor = next(iter(value), 0)
            raise table.error(f'put the version in quotes, like "{key}.{minor}".')
        with table.blamed():
            cuda = _cuda(key, toolkits)
        rules.append(Rule(cuda, (), Table(f"{table.place} {key}", {"archs": value})))
    return rules


def _rows(parent: Table, toolkits: Toolkits) -> list[Row]:
    rows = [_row(table, toolkits) for table in parent.tables("row")]
    _refuse_repeats(rows, ())
    return rows


def _refuse_repeats(rows: Sequence[Row], wanted: Sequence[Platform]) -> None:
    """Refuse two rows that would make the same cell for a package with the platforms *wanted*."""
    seen = set()
    for row in rows:
        for platform in row.platforms_for(wanted):
            if (row.cuda, row.torch, platform) in seen:
                versions = f"CUDA {row.cuda} with torch {row.torch}{on_platform(platform)}"
                raise row.table.error(f"an earlier row already has {versions}.")
            seen.add((row.cuda, row.torch, platform))


def _row(table: Table, toolkits: Toolkits) -> Row:
    table.expect("cuda", "torch", "python", optional=("archs", "platforms", "builds_torch"))
    cuda = table.parsed("cuda", partial(_cuda, toolkits=toolkits))
    if len(cuda.numbers) == 1:
        typed = table.text("cuda")
        raise table.error(f"{typed!r} is not one CUDA version; write it like 12.8 or 12.8.1.")
    return Row(
        cuda=cuda,
        torch=table.parsed("torch", values.torch),
        pythons=table.each("python", values.python),
        platforms=_platforms(table),
        builds_torch=table.flag("builds_torch"),
        table=table,
    )


def _cuda(text: str, toolkits: Toolkits) -> Prefix:
    """Parse a CUDA version. A job has to install it, so `latest` becomes the release it is now."""
    if is_latest(text):
        text = str(toolkits.newest(text).release)
    return Prefix.parse(text)


def _platforms(table: Table) -> tuple[Platform, ...]:
    return table.each("platforms", values.platform) if "platforms" in table else ()
