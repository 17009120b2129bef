"""Prove a catalog on a toolkit: load each of its libraries through a freshly generated loader."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import names
from ..catalog.model import Catalog
from ..errors import Error
from ..evidence import Evidence
from ..generate import generate
from ..scratch import scratch_folder
from ..text import columns
from .toolkit import SYSTEM, lay_out
from .trial import Outcome, Trial


def verify(toolkit: Path, catalog: Catalog, evidence: Evidence) -> list[Outcome]:
    with scratch_folder("verify") as scratch:
        root, files = lay_out(toolkit, catalog, Path(scratch, "wheels"))
        owners = (catalog.owner(file) for file in files if names.system_of(file) == SYSTEM)
        present = {owner.name for owner in owners if owner}
        if not present:
            raise Error(
                f"{toolkit} holds no catalogued library for this machine.",
                "Is it for another platform?",
            )
        for path, data in generate(catalog, evidence).items():
            Path(scratch, path).parent.mkdir(exist_ok=True)
            Path(scratch, path).write_bytes(data)
        trial = Trial(Path(scratch), root.resolve())
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            libraries = (name for name in catalog.by_name if name in present)
            return [
                outcome for outcomes in pool.map(trial.outcomes, libraries) for outcome in outcomes
            ]


def report(outcomes: list[Outcome], catalog: Catalog) -> list[str]:
    rows = [(each.library, str(each.major or "-"), each.result, each.path) for each in outcomes]
    lines = columns([("Library", "CUDA", "Result", "File"), *rows])
    failures = [each for each in outcomes if each.result == "FAILED"]
    for failure in failures:
        lines += ["", *failure.reason.split("\n")]
    tried = {each.library for each in outcomes}
    absent = [
        entry.name
        for entry in catalog.descriptors
        if entry.packaged_with == "ctk" and entry.name not in tried
    ]
    lines += ["", f"Not in this toolkit: {', '.join(absent)}."] if absent else [""]
    untested = sum(each.result == "needs the driver" for each in outcomes)
    driver = f", {untested} could not be tried without the driver" if untested else ""
    return [
        *lines,
        f"{len(outcomes) - len(failures) - untested} passed, {len(failures)} failed{driver}.",
    ]
