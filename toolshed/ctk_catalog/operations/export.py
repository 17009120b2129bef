"""`ctk-catalog export`: give the catalog to a project in another language."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..errors import Error
from ..generate.export import confined, template
from ..generate.export.data import Data, data_of
from ..generate.export.gaps import artifacts_left_out, gaps
from ..generate.export.selection import Narrowing, Selection
from ..generate.view import View
from ..targets import target_of
from ..workspace import Workspace, disk
from . import soundness
from .output_file import refuse_to_replace
from .transaction import Outcome, apply

_MOST_TEMPLATE_BYTES = 2**20


@dataclass(frozen=True)
class Template:
    path: Path
    is_built_in: bool

    def render(self, data: Data) -> str:
        if self.is_built_in:
            return template.render(self._source(), data, self.path.name)
        return confined.render(self._source(), data, str(self.path))

    def _source(self) -> str:
        with self.path.open("rb") as stream:
            content = stream.read(_MOST_TEMPLATE_BYTES + 1)
        if len(content) > _MOST_TEMPLATE_BYTES:
            limit = f"{_MOST_TEMPLATE_BYTES >> 20} MB"
            raise Error(f"{self.path} is larger than {limit}, the limit for a template.")
        try:
            return content.decode(json.detect_encoding(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise Error(f"{self.path}, line {line}: is not UTF-8. Save it as UTF-8.") from error


@dataclass(frozen=True)
class Export:
    """A rendered export, which is then printed or saved."""

    content: bytes
    warnings: list[str]
    workspace: Workspace
    template: Template

    def save(self, out: Path, check: bool) -> Outcome:
        inputs = [self.template.path]
        # A user's template may write any language, and a built-in one only its own.
        language = self.template.path.stem if self.template.is_built_in else None
        refuse_to_replace("--out", out, self.workspace, inputs, language)
        target = out.absolute()
        planned = disk.compare({target: self.content})
        apply(planned, check)
        return Outcome(target.parent, planned, warnings=self.warnings)


def export(path: Path | None, template: Template, narrowing: Narrowing) -> Export:
    workspace = Workspace.open(path) if path else Workspace.for_lookup(None)
    workspace.require_own("export")
    soundness.refuse(soundness.faults(target_of(workspace), workspace.catalog, workspace.evidence))
    view = View.of(workspace.catalog, workspace.evidence)
    selection = Selection.of(view, narrowing)
    data = data_of(view, selection)
    text = template.render(data)
    warnings = list(gaps(view, narrowing, selection, data))
    if template.is_built_in and template.path.stem != "json":
        warnings += artifacts_left_out(narrowing, selection)
    if not text.strip():
        warnings.append("The export is empty.")
    return Export(text.encode(), warnings, workspace, template)
