"""From an argument on the command line to paths."""

import glob
from pathlib import Path

from ..errors import Error


def expand(argument: str) -> list[Path]:
    """Expand wildcards, which cmd.exe and PowerShell leave to the program."""
    if argument and Path(argument).exists():
        return [Path(argument)]
    matches = glob.glob(argument.replace("[", "[[]")) or glob.glob(argument)
    if not matches:
        cause = "matches no file" if "*" in argument else "does not exist"
        raise Error(f"{argument or repr(argument)} {cause}.")
    return [Path(match) for match in sorted(matches)]
