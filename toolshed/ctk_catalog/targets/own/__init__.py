"""Our own catalog: it holds all that its evidence shows, and a loader is generated from it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ... import forked
from ...catalog import check
from ...catalog.fault import Fault
from ...errors import Error
from ...generate import PACKAGE, generate
from ...model.catalog import Catalog
from ...model.declined import Proposal
from ...model.evidence import Evidence, Sighting
from ...model.facts import gather
from ...plan import add_artifact
from ...plan.filing import Filing
from ...plan.merge import Plan, lacking, merge
from ...report.advice import Advice
from ...text import python_string
from ...workspace import Workspace
from ...workspace.disk import Change
from ..target import Target
from . import generated

if TYPE_CHECKING:
    from ...verify.outcomes import Verification


class Own(Target):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(
            workspace, workspace.catalog, Advice("the catalog's DECLINED = {...}", _decline_line)
        )
        self._preparation = ExitStack()
        self._loader_as_it_is: Callable[[], dict[str, bytes]] | None = None

    def is_current(self) -> bool:
        return self.workspace.is_current()

    def to_look_for(self, catalog: Catalog) -> Catalog:
        return catalog

    def seeking(self, name: str, kind: str, marker: str | None) -> Catalog:
        return add_artifact.sought(self.catalog, name, kind, marker)

    def with_artifact(
        self,
        sought: Catalog,
        known: Sequence[Sighting],
        filings: Sequence[Filing],
        packaged_with: str | None,
    ) -> Catalog:
        return add_artifact.with_artifact(sought, filings, packaged_with)

    def merge(
        self,
        catalog: Catalog,
        evidence: Evidence,
        seen: Sequence[Sighting],
        asked_for: Sequence[Sighting],
    ) -> Plan:
        if evidence is self.workspace.evidence:  # nothing is new, so likely nothing needs a place
            plan = merge(catalog, evidence, evidence.newest_sightings())
            if not plan.added:
                return plan
        self._preparation.close()  # it was in vain, and the edit will need its core
        shown = list(evidence.sightings())
        # Where there is no evidence yet, the tool's own still tells which names are the newer.
        hints = Evidence() if self.workspace.evidence else Workspace.shipped().evidence
        return merge(catalog, evidence, shown, hints.first_and_last_sightings)

    @contextmanager
    def preparing(self) -> Iterator[None]:
        with self._preparation:
            # No lock is held yet, so another run may be writing. A real fault is met again later.
            with suppress(Error, OSError):
                render = partial(generate, self.catalog, self.workspace.evidence)
                self._loader_as_it_is = self._preparation.enter_context(forked.computing(render))
            yield

    def other_changes(self, plan: Plan) -> list[Change]:
        folder = self.workspace.generated_folder
        is_as_it_is = plan.evidence is self.workspace.evidence and plan.catalog == self.catalog
        if is_as_it_is and self._loader_as_it_is:
            return generated.changes_to(self._loader_as_it_is(), folder)
        return generated.changes(plan.catalog, plan.evidence, folder)

    def verify(self, toolkit: Path) -> "Verification":
        from ...verify import verify_generated

        return verify_generated(toolkit, self.workspace.path, self.catalog, self.workspace.evidence)

    def catalog_faults(self, catalog: Catalog) -> Iterator[Fault]:
        return check.faults(catalog)

    def gaps(self, catalog: Catalog, evidence: Evidence) -> Iterator[Fault]:
        for fact in lacking(catalog, gather(catalog, evidence.first_and_last_sightings)):
            shown_by = f"the evidence of {fact.first or fact.proof.source}"
            yield Fault(
                catalog.by_key[fact.library],
                f"{fact.field} lacks {fact.value}, which {shown_by} shows; "
                "`update-catalog --from-evidence` restores it, and DECLINED refuses it",
            )

    def stale_files(self) -> tuple[list[str], list[Change]]:
        folder = self.workspace.generated_folder
        faults = []
        for file in generated.package_files(folder, PACKAGE):
            if not generated.is_generated(file):
                faults.append(f"{file}: is not generated, so it must not be here.")
        stale = generated.changes(self.catalog, self.workspace.evidence, folder)
        if stale:
            faults.append("generated/ is stale. Run `ctk-catalog generate`.")
        return faults, stale


def _decline_line(proposal: Proposal, reason: str) -> str:
    entry, value, reason = map(python_string, (*proposal, reason))
    return f"{entry}: {{{value}: {reason}}}," if proposal.value else f"{entry}: {reason},"
