"""Whose catalog a workspace holds: ours, or cuda-pathfinder's. `Target` hides the difference."""

from ..workspace import Workspace
from .own import Own
from .target import Target

__all__ = ["Target", "target_of"]


def target_of(workspace: Workspace) -> Target:
    """Return the target for the workspace's catalog."""
    if workspace.catalog.is_own:
        return Own(workspace)
    from .pathfinder import Pathfinder  # most runs have no use for its side tables

    return Pathfinder(workspace)
