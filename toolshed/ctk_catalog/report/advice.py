"""What a report says differently for each owner of a catalog."""

from collections.abc import Sequence
from typing import NamedTuple


class Advice(NamedTuple):
    """The defaults are those of our own catalog."""

    for_new_library: str = "Add each, or give its reason in LEFT_OUT."
    keeps_evidence: bool = True  # so that `retire` can be advised
    warnings: Sequence[str] = ()  # about the catalog's files, whatever the inputs are


OUR_ADVICE = Advice()
