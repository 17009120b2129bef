"""The ways in which catalog files differ. catalog/dialects.py has cuda-pathfinder's."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    """How one kind of catalog file is read, edited and reported. The defaults are our own."""

    owner: str

    # Reading
    # The keywords that lead to each field that is not an argument of DescriptorSpec itself.
    nested_keywords: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # A field may be a helper call or a constant, which is then neither read nor edited.
    allows_expressions: bool = False
    # Without `file_stems`, only its own names say that nvcuda.dll is `cuda`.
    has_file_stems: bool = True
    # The driver's nvvm70.dll counts as a name of nvvm.
    allows_numbered_stems: bool = False

    # Editing
    # Otherwise each tuple keeps the direction that it has.
    is_always_newest_first: bool = True
    # Evidence, LEFT_OUT and generated/ belong to the file. Otherwise the tool's own stand in.
    has_workspace: bool = True

    # Reporting
    advice_for_new_library: str = "Add each, or give its reason in LEFT_OUT."

    def keyword_path(self, field_name: str) -> tuple[str, ...]:
        """Return the keywords that lead from a DescriptorSpec call to a field."""
        return self.nested_keywords.get(field_name, (field_name,))


OWN = Dialect("ctk-catalog")
