"""`ctk-catalog arch`: GPU targets, arch lists and the build grid."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import after_writing, show, show_diff, warn


@click.group()
def arch() -> None:
    """What each release can build, and which GPUs can run it."""


@arch.command("list", cls=Command)
@click.argument("release", required=False)
@options.catalog
def list_targets(release: str | None, catalog: Path | None) -> None:
    """Show the GPU targets of every release, or of one."""
    from ..arch import report
    from ..arch.toolkits import Toolkits
    from ..workspace import Workspace

    toolkits = Toolkits(Workspace.for_lookup(catalog).evidence)
    if release is None:
        show(report.all_releases(toolkits))
    else:
        show(report.one_release(toolkits.newest(release)))


@arch.command(cls=Command)
@click.argument("words", metavar="-- LIST", nargs=-1, required=True)
@click.option(
    "--release", required=True, help="The CUDA release that builds the list, like 12.8 or 13.1.1."
)
@click.option(
    "--gpu",
    "gpus",
    multiple=True,
    help="A compute capability that must have code, like 8.6. Repeatable.",
)
@options.catalog
def check(
    words: tuple[str, ...], release: str, gpus: tuple[str, ...], catalog: Path | None
) -> None:
    """Show what each GPU would run from an arch list.

    LIST is TORCH_CUDA_ARCH_LIST, CMAKE_CUDA_ARCHITECTURES or nvcc's -gencode flags. Exits 1 if the
    release cannot build an entry, or if a GPU named with --gpu has nothing to run.
    """
    from ..arch import advice, build, capabilities, lists, report
    from ..arch.coverage import Coverage
    from ..arch.toolkits import Toolkits
    from ..workspace import Workspace

    toolkits = Toolkits(Workspace.for_lookup(catalog).evidence)
    toolkit = toolkits.newest(release)
    entries = lists.parse(" ".join(words), toolkit, toolkits)
    built = build.predict(entries, toolkit, toolkits)
    coverage = Coverage.of(built.codes, toolkit, capabilities.parse(gpus, toolkits))
    suggestions = advice.suggestions(coverage, entries[0].style, toolkits)
    show(report.coverage_table(coverage, built.problems + suggestions))
    if built.problems or (gpus and coverage.gaps):
        raise SystemExit(1)


@arch.command(cls=Command)
@click.argument("path", metavar="GRID.toml", type=click.Path(path_type=Path))
@click.option(
    "--check",
    is_flag=True,
    help="Print a table instead; exit 1 if a toolkit cannot build its list.",
)
@options.catalog
def matrix(path: Path, check: bool, catalog: Path | None) -> None:
    """Resolve a build grid into a GitHub Actions matrix."""
    from ..arch.toolkits import Toolkits
    from ..grid import pytorch, report
    from ..grid.read import read
    from ..grid.resolve import resolve
    from ..workspace import Workspace

    workspace = Workspace.for_lookup(catalog)
    resolved = resolve(read(path), Toolkits(workspace.evidence), pytorch.Builds(workspace))
    if check:
        show(report.cells(resolved))
        warn(resolved.warnings)
        raise SystemExit(1 if resolved.problems else 0)
    show([resolved.as_json()])
    warn([*resolved.problems, *resolved.warnings])


@arch.command(cls=Command)
@click.argument("releases", metavar="[RELEASE]...", nargs=-1)
@click.option(
    "--from",
    "source",
    metavar="INPUT",
    type=click.Path(path_type=Path),
    help="Ask the nvrtc in this folder, wheel, redist archive or .run installer instead of the "
    "pinned wheel's.",
)
@options.check
@options.catalog
def record(
    releases: tuple[str, ...], source: Path | None, check: bool, catalog: Path | None
) -> None:
    """Add to the evidence the targets that nvrtc reports.

    This runs the toolkit's code. A RELEASE may be `latest`, or a new one, whose bump will then
    report its targets. With none, it does the recorded releases that lack targets.
    """
    from ..arch import report
    from ..arch.record import ask, save
    from ..workspace import Workspace

    workspace = Workspace.open(catalog)
    workspace.require_own("arch record")
    answers = ask(workspace, releases, source)
    changes = save(workspace, answers.targets, write=not check)
    warn(answers.warnings)
    if check and changes:
        show_diff(changes, workspace.root)
        raise SystemExit(1)
    with after_writing():
        show(report.recorded(answers.targets, len(changes)))
