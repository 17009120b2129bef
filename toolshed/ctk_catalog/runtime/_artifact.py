"""What the finders know about a set of headers, a program, a static library or a bitcode file."""

from __future__ import annotations

from dataclasses import dataclass, field

from ._library import Library, Majors

HEADER, PROGRAM, STATIC_LIB, BITCODE = "header", "program", "static_lib", "bitcode"
# What a message calls each kind.
NOUNS = {
    HEADER: "set of headers",
    PROGRAM: "program",
    STATIC_LIB: "static library",
    BITCODE: "bitcode library",
}


@dataclass(eq=False)
class Artifact:
    """A catalog entry for one operating system. What says where to look is as in Library."""

    name: str
    kind: str
    packaged_with: str
    files: tuple[str, ...] = ()  # or a header's markers; there are none if this system lacks it
    wheel_folders: dict[str, Majors] = field(default_factory=dict)
    projects: dict[int, str] = field(default_factory=dict)
    anchors: tuple[str, ...] = ()
    root_env_vars: tuple[str, ...] = ()
    system_folders: tuple[str, ...] = ()  # these may have * and ${VARIABLE}
    registry_keys: tuple[str, ...] = ()
    library: str = ""  # the shared library that it goes with

    @property
    def in_toolkit(self) -> bool:
        return self.packaged_with == "ctk"

    @property
    def label(self) -> str:
        """What tells it from the other kinds of its name, on the command line and in messages."""
        return f"{self.kind}:{self.name}"


Entry = Library | Artifact
