"""`ctk-catalog generate`: renew generated/, or vendor the loader into another project."""

from pathlib import Path

from ..errors import Error
from ..generate import PACKAGE
from ..targets import target_of
from ..targets.own import generated
from ..workspace import Workspace
from . import soundness
from .transaction import Outcome, apply, exclusive


def generate(path: Path | None, out: Path | None, package: str, check: bool) -> Outcome:
    if out is None and package != PACKAGE:
        raise Error("--package needs --out, the folder that holds your project's top package.")
    # Vendoring needs no workspace: the catalog that ships with the tool will do.
    early = Workspace.for_lookup(path) if out and not path else Workspace.open(path)
    early.require_own("generate")
    with exclusive(target_of(early), read_only=check or out is not None) as target:
        workspace = target.workspace
        catalog, evidence = workspace.catalog, workspace.evidence
        soundness.refuse(soundness.faults(target, catalog, evidence))
        folder = out.resolve() if out else workspace.generated_folder
        planned = generated.changes(catalog, evidence, folder, package)
        if out is None and workspace.store is not None:
            planned = [*workspace.store.changes(evidence), *planned]  # which migrates an old format
        apply(planned, check)
    return Outcome(folder if out else workspace.root, planned)
