"""Find the readings that a name on the command line of `forget` stands for."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..errors import Error
from ..model import claim
from ..model.reading import Reading
from ..text import did_you_mean

_MOST_CHOICES = 12

# Each choice's readings, by the arguments for `forget` that pick them.
_Choices = dict[tuple[str, ...], list[Reading]]


def choices_for(name: str, dropped: Sequence[str], readings: Sequence[Reading]) -> _Choices:
    """Return the inputs and folders that a name fits, or raise an error if there is none.

    *name* is an input's name, the end of its path or of a folder above it, or a reading's id.
    With `./` in front, it is a whole path. *dropped* are the typed folders before a stored path.
    """
    choices = _by_path(name, _possibly_in(dropped, readings))
    if not choices:
        # A package is the same wherever it lies, and earlier formats kept no paths.
        *folders, last = name.split("/")
        others = [each for each in readings if each.origin.package or not each.origin.path]
        choices = _by_path(last, _possibly_in([*dropped, *folders], others))
    if not choices:
        known = {each for reading in readings for each in _names(reading)}
        raise Error(f"No input called {name} is recorded. {did_you_mean(name, known)}".strip())
    if len(choices) > 1:
        return choices
    (found,) = choices.values()
    return _namesakes(name, found) or choices


def refusal(name: str, choices: _Choices, describe: Callable[[Sequence[Reading]], str]) -> Error:
    """Return the error for a name that fits several inputs, with the command for each."""
    lines = []
    for arguments, readings in sorted(choices.items())[:_MOST_CHOICES]:
        command = shlex.join(["ctk-catalog", "forget", *arguments])
        lines.append(f"  {command}  # {describe(readings)}")
    if len(choices) > _MOST_CHOICES:
        lines.append(f"  and {len(choices) - _MOST_CHOICES} more")
    return Error(f"{name} fits several inputs, so nothing was written. Choose one:", *lines)


def _by_path(name: str, readings: Sequence[Reading]) -> _Choices:
    choices: _Choices = defaultdict(list)
    pathless = []
    for reading in readings:
        if name == reading.id:
            return {(name,): [reading]}
        paths = _paths(reading)
        # In 13.6.0/13.6.0/, as unpacking leaves it, the outer folder holds all that the inner does.
        if fitting := [each for each in paths if f"/{each}".endswith(f"/{name}")]:
            choices[(fitting[0],)].append(reading)
        elif name == reading.origin.name and paths:
            choices[(paths[-1],)].append(reading)
        elif name == reading.origin.name:
            pathless.append(reading)
    if pathless and not choices:
        return {(name,): pathless}
    taken = {reading.label for own in choices.values() for reading in own}
    for reading in pathless:
        choices[(reading.id,) if reading.label in taken else _by_release(name, reading)].append(
            reading
        )
    return choices


def _namesakes(name: str, found: Sequence[Reading]) -> _Choices:
    """Return the choices if different inputs have been read at one path, and else nothing."""
    last = name.rpartition("/")[2]
    own = [each for each in found if last in (each.origin.name, each.origin.path.split("/")[-1])]
    labels = defaultdict(set)
    contents = defaultdict(set)
    for each in own:
        # Releases share packages, but a tree or a listing is of one.
        if each.label and not each.origin.package:
            labels[each.origin.name].add(each.label)
        # A download that is read again may show more, but is no other input.
        if each.origin.path or not each.origin.package:
            contents[each.origin, each.label, each.platform].add(_shown(each))
    choices: _Choices = defaultdict(list)
    if any(len(each) > 1 for each in labels.values()):
        for each in own:
            choices[_by_release(name, each)].append(each)
    elif any(len(each) > 1 for each in contents.values()):
        for each in own:
            choices[(each.id,)].append(each)
    return choices


def _shown(reading: Reading) -> tuple[tuple[str, ...], ...]:
    """Return what tells one input from another. One that is read again may gain artifacts."""
    return tuple((row.name, row.path, row.symbols) for row in reading.libraries)


def _by_release(name: str, reading: Reading) -> tuple[str, ...]:
    return (name, "--release", str(reading.label)) if reading.label else (reading.id,)


def _possibly_in(folders: Sequence[str], readings: Sequence[Reading]) -> Sequence[Reading]:
    """Leave out the readings of another release than the nearest of *folders* names."""
    for folder in reversed(folders):
        for named in claim.in_name(folder, "its name"):
            if named.prefix.release and named.kind is not claim.ClaimKind.HINT:
                return [each for each in readings if each.label in (None, named.prefix.release)]
    return readings


def _paths(reading: Reading) -> list[str]:
    """Return ./a, ./a/b and ./a/b/c for an input that lay at a/b/c."""
    parts = reading.origin.path.split("/") if reading.origin.path else []
    return ["/".join([".", *parts[: count + 1]]) for count in range(len(parts))]


def _names(reading: Reading) -> list[str]:
    return [reading.origin.name, *(each.removeprefix("./") for each in _paths(reading))]
