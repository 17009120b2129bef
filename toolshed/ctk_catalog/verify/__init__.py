"""Prove a catalog on a toolkit: load each of its libraries through a freshly generated loader."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..errors import Error
from ..extract.scratch import scratch_folder
from ..generate import generate
from ..model import names
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..model.platform import Platform
from .toolkit import lay_out
from .trial import Trial
from .verdict import Outcome, Verdict


def verify(toolkit: Path, catalog: Catalog, evidence: Evidence) -> Verdict:
    with scratch_folder("verify") as scratch:
        laid_out = lay_out(toolkit, catalog, Path(scratch, "wheels"))
        present = _libraries_among(laid_out.file_names, catalog)
        if not present:
            cause = f"{toolkit} holds no catalogued library for this machine."
            raise Error(cause, "Is it for another platform?")
        for path, data in generate(catalog, evidence).items():
            Path(scratch, path).parent.mkdir(exist_ok=True)
            Path(scratch, path).write_bytes(data)
        trial = Trial(loader=Path(scratch), root=laid_out.root.resolve())
        outcomes: list[Outcome] = []
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for found in pool.map(trial.outcomes, present):
                outcomes += found
    in_toolkit = [each.name for each in catalog.descriptors if each.in_toolkit]
    return Verdict(outcomes, absent=[name for name in in_toolkit if name not in present])


def _libraries_among(file_names: list[str], catalog: Catalog) -> list[str]:
    """Return the libraries that have a file for this machine, in the catalog's order."""
    system = Platform.host().system
    present = set()
    for name in file_names:
        owner = catalog.owner(name)
        if owner and names.system_of(name) is system:
            present.add(owner.name)
    return [name for name in catalog.by_name if name in present]
