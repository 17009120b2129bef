"""What a report says differently for each owner of a catalog."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..model.declined import Proposal


class Advice(NamedTuple):
    declined_table: str  # where it is, as the end of a sentence
    decline_line: Callable[[Proposal, str], str]  # takes the reason too
    keeps_evidence: bool = True  # so that `retire` and `arch record` can be advised
    warnings: Sequence[str] = ()  # about the catalog's files, whatever the inputs are
