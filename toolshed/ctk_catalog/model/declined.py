"""What a person has said no to: a value of an entry, or a whole library or artifact."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Proposal(NamedTuple):
    """Something that the tool would add to a catalog, or ask about."""

    entry: str  # a library's name, or an artifact's key
    value: str = ""  # a name, a folder, a dependency or a processor; empty for the whole entry

    def __str__(self) -> str:
        return f"{self.value} of {self.entry}" if self.value else self.entry

    def folded(self) -> "Proposal":
        """Return it without the differences that typing makes: letter case and separators."""
        return Proposal(self.entry.lower(), self.value.lower().replace("\\", "/").strip("/"))


class Decline(NamedTuple):
    proposal: Proposal
    reason: str
    place: str  # the file, with the line if that is known


class Declined:
    """The table of what is declined."""

    def __init__(self, declines: Iterable[Decline] = ()) -> None:
        self._by_proposal = {each.proposal.folded(): each for each in declines}

    def __iter__(self) -> Iterator[Decline]:
        return iter(self._by_proposal.values())

    def __len__(self) -> int:
        return len(self._by_proposal)

    def of(self, entry: str, value: str = "") -> Decline | None:
        """Return what declines that value, or the whole entry."""
        whole = self._by_proposal.get(Proposal(entry).folded())
        return whole or self._by_proposal.get(Proposal(entry, value).folded())

    def idle(self, proposals: Iterable[Proposal]) -> list[Decline]:
        """Return the declines that none of *proposals* falls under."""
        used = set()
        for proposal in proposals:
            used.update([proposal.folded(), Proposal(proposal.entry).folded()])
        return [each for key, each in self._by_proposal.items() if key not in used]
