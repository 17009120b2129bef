"""The wording of each failure. The first line stands on its own; the rest says what was tried and what to do."""

import sys

from ._candidate import Candidate
from ._library import Catalog, Library
from ._native import native
from ._results import DynamicLibNotAvailableError, DynamicLibNotFoundError, DynamicLibUnknownError
from ._search import Search

_MOST_FOLDERS = 12  # a Bazel program has hundreds of entries in sys.path


def not_offered(catalog: Catalog, name: str) -> DynamicLibNotFoundError:
    if name in catalog.libraries:
        return DynamicLibNotAvailableError(f"{name} is not available on {sys.platform}.")
    from difflib import get_close_matches

    by_spelling = {
        file.lower(): library.name for library in catalog.available for file in library.names
    }
    by_spelling |= {known.lower(): known for known in catalog.libraries}
    nearest = get_close_matches(str(name).lower(), by_spelling, n=1)
    advice = (
        f"Did you mean {by_spelling[nearest[0]]!r}?"
        if nearest
        else f"Known: {', '.join(catalog.libraries)}."
    )
    return DynamicLibUnknownError(f"Unknown library {name!r}. {advice}")


def not_found(search: Search, pin: int | None, likely_major: int | None) -> DynamicLibNotFoundError:
    library = search.library
    others = {candidate.full_path(): candidate for candidate in search.passed_over}
    remarks = [f"{path} {why}." for path, why in search.unusable.items()]
    if not (remarks or search.root):
        remarks = native.hints(library)
    if library.in_driver:
        return _error("no-driver", _no_driver(search, remarks))
    wanted = library.name if pin is None else f"{library.name} of CUDA {pin}"
    majors = sorted(
        {major for candidate in others.values() for major in candidate.majors}, reverse=True
    )
    lines = [f"{wanted} was not found{f', only that of CUDA {_either(majors)}' if majors else ''}."]
    lines += [
        f"Found instead: {path} (CUDA {_either(each.majors)})" for path, each in others.items()
    ]
    lines += [
        f"Looked for {_either(search.names)} in:",
        *(f"  {_place(*place)}" for place in search.tried),
    ]
    advice = _how_to_install(library, likely_major, is_confined=bool(search.root))
    return _error("not-found", [*lines, *remarks, advice])


def not_loadable(
    candidate: Candidate, reason: str, missing: dict[str, DynamicLibNotFoundError]
) -> DynamicLibNotFoundError:
    lines = [
        f"{candidate.library.name} was found at {candidate.path} but cannot be loaded: {reason}."
    ]
    for name, error in missing.items():
        lines += [f"It needs {name}:", *(f"  {line}" for line in str(error).split("\n"))]
    lacks_only_the_driver = {error.kind for error in missing.values()} == {"no-driver"}
    return _error("no-driver" if lacks_only_the_driver else "not-loadable", lines)


def printable(text: str) -> str:
    """A path may hold line breaks and terminal escapes."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def _no_driver(search: Search, remarks: list[str]) -> list[str]:
    stem = search.names[0].partition(".")[0]
    return [
        f"The NVIDIA driver's {_either(search.names)} was not found.",
        f"It was looked for in this process and with {native.SYSTEM_SEARCH}.",
        *remarks,
        *(line.format(stem=stem) for line in native.DRIVER_ADVICE),
        'See "No driver" in docs/loader.md of ctk-catalog.',
    ]


def _place(step: str, remark: str, folders: list[str]) -> str:
    more = f" and {len(folders) - _MOST_FOLDERS} more" if len(folders) > _MOST_FOLDERS else ""
    details = f"{remark} {', '.join(folders[:_MOST_FOLDERS])}{more}".strip()
    return f"{step}: {details}" if details else step


def _how_to_install(library: Library, major: int | None, is_confined: bool) -> str:
    if is_confined:
        return "Add it to that toolkit, or unset CTK_LOADER_ROOT."
    projects = {each: name for each, name in library.projects.items() if major in (each, None)}
    if commands := [f"`pip install {name}` (CUDA {each})" for each, name in projects.items()]:
        return f"Install it with {_either(commands)}."
    known = {each for majors in library.names.values() for each in majors}
    if major is not None and known and major not in known:
        return f"This catalog knows it only for CUDA {_either(sorted(known, reverse=True))}."
    return f"Install it, and set {(*library.root_env_vars, 'CUDA_PATH')[0]} to the root of that installation."


def _either(choices: "tuple[object, ...] | list[int] | list[str]") -> str:
    return " or ".join(map(str, choices))


def _error(kind: str, lines: list[str]) -> DynamicLibNotFoundError:
    return DynamicLibNotFoundError("\n".join(map(printable, lines)), kind=kind)
