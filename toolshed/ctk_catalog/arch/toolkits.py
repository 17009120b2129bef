"""What each recorded release can build."""

from typing import NamedTuple

from ..errors import Error
from ..model.evidence import Evidence
from ..model.release import Release, matching
from .gpus import OTHER_NUMBER, PRODUCTS
from .targets import Target


class Toolkit(NamedTuple):
    release: Release
    targets: tuple[Target, ...]  # ascending

    def __str__(self) -> str:
        return f"CUDA {self.release}"

    @property
    def gpus(self) -> list[int]:
        return [target.gpu for target in self.targets if not target.suffix]

    def number_of(self, gpu: int) -> int:
        """What this release calls *gpu*."""
        other = OTHER_NUMBER.get(gpu, gpu)
        return other if other in self.gpus else gpu


class Toolkits:
    def __init__(self, records: Evidence) -> None:
        self.releases = records.releases()
        found = ((release, records.targets(release)) for release in self.releases)
        self.recorded = [
            Toolkit(release, tuple(sorted(map(Target.parse, names))))
            for release, names in found
            if names
        ]
        self._targets = {target for toolkit in self.recorded for target in toolkit.targets}

    def newest(self, text: str) -> Toolkit:
        """The newest release that begins with the numbers in *text* and has its targets recorded."""
        matches = matching(text, self.releases)
        if found := [toolkit for toolkit in self.recorded if toolkit.release in matches]:
            return found[-1]
        label = matches[-1]
        raise Error(
            f"The GPU targets of CUDA {label} are not recorded. Run `ctk-catalog arch record {label}`."
        )

    def exists(self, target: Target) -> bool:
        """Tells a target that some release has, recorded or not, from a typing mistake."""
        first_with_suffix = {"": 0, "a": 90, "f": 100}[target.suffix]
        return target in self._targets or (
            target.gpu in PRODUCTS and target.gpu >= first_with_suffix
        )
