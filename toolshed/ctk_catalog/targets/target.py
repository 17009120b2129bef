"""The interface behind which each owner's catalog lies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..catalog.fault import Fault
from ..model.catalog import Catalog
from ..model.declined import Declined
from ..model.evidence import Evidence, Sighting
from ..plan.filing import Filing
from ..plan.merge import Plan
from ..plan.remove import Removal
from ..report import declining
from ..report.advice import Advice
from ..text import did_you_mean
from ..workspace import Workspace
from ..workspace.disk import Change

if TYPE_CHECKING:
    from ..verify.outcomes import Verification


class Target(ABC):
    """Tells an operation what to look for, what to write, and how to prove the result."""

    def __init__(self, workspace: Workspace, catalog: Catalog, advice: Advice) -> None:
        self.workspace = workspace
        self.catalog = catalog  # the workspace's, with all that belongs to it in other files
        self.advice = advice

    def is_current(self) -> bool:
        """Tell whether every file that it has read is known to be unchanged."""
        return False

    # What to look for

    @abstractmethod
    def to_look_for(self, catalog: Catalog) -> Catalog:
        """Return the catalog to scan with, which names every artifact that *catalog* may gain."""

    @abstractmethod
    def seeking(self, name: str, kind: str, marker: str | None) -> Catalog:
        """Return the catalog to scan with for a new artifact, which is its last entry."""

    # What to write

    @abstractmethod
    def with_artifact(
        self,
        sought: Catalog,
        known: Sequence[Sighting],
        filings: Sequence[Filing],
        packaged_with: str | None,
    ) -> Catalog:
        """Return the catalog with an entry for the artifact that `seeking` put into *sought*."""

    @abstractmethod
    def merge(
        self,
        catalog: Catalog,
        evidence: Evidence,
        seen: Sequence[Sighting],
        asked_for: Sequence[Sighting],
    ) -> Plan:
        """Return the plan that extends *catalog*.

        *evidence* already has what the inputs showed, which is *seen*. *asked_for* is the earlier
        evidence that the user wants merged as well.
        """

    def after_removal(self, removal: Removal) -> Removal:
        """Return the removal to carry out, given one for the catalog of `to_look_for`."""
        return removal

    def preparing(self) -> AbstractContextManager[None]:
        """Return a block during which a spare core works ahead, in case nothing is new."""
        return nullcontext()

    @abstractmethod
    def other_changes(self, plan: Plan) -> list[Change]:
        """Return the changes that a plan makes to other files than the catalog and its evidence."""

    def as_written(self, plan: Plan, changes: Sequence[Change]) -> Plan:
        """Return the plan with each line that it leaves to a person where *changes* move it."""
        return plan

    # How to prove it

    @abstractmethod
    def verify(self, toolkit: Path) -> "Verification":
        """Load and find what the toolkit holds, through the loader that this catalog serves."""

    @abstractmethod
    def catalog_faults(self, catalog: Catalog) -> Iterator[Fault]:
        """Yield each invariant that *catalog* breaks."""

    def gaps(self, catalog: Catalog, evidence: Evidence) -> Iterator[Fault]:
        """Yield what a sound catalog must have of *evidence*, and this one lacks."""
        yield from ()

    def idle_declines(self, evidence: Evidence) -> list[str]:
        """Return a warning for each declined value that *evidence* would not bring in."""
        if not self.catalog.declined:
            return []
        shown = list(evidence.sightings())
        plan = self.merge(replace(self.catalog, declined=Declined()), evidence, shown, ())
        proposals = declining.proposals(plan, shown)
        still_open = [str(each) for each in proposals if not self.catalog.declined.of(*each)]
        warnings = []
        for decline in self.catalog.declined.idle(proposals):
            cause = "declines nothing: the catalog has it, or no evidence shows it."
            hint = did_you_mean(str(decline.proposal), still_open)
            warnings.append(f"{decline.place}: {decline.proposal} {cause} {hint}".rstrip())
        return warnings

    def stale_files(self) -> tuple[list[str], list[Change]]:
        """Return the faults of the files made from the catalog, and the changes that renew them."""
        return [], []
