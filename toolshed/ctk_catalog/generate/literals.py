"""Write data as Python source, laid out as `ruff format` would leave it."""

from functools import cache

from ..text import python_string

_WIDTH = 120


def literal(value: object, before: str = "", after: str = "", indent: int = 0) -> str:
    """Return *value* between *before* and *after*, on one line if it fits there."""
    margin = " " * indent
    line = f"{margin}{before}{_inline(value)}{after}"
    if len(line) <= _WIDTH or not value or not isinstance(value, tuple | dict):
        return line
    opening, closing = "{}" if isinstance(value, dict) else "()"
    lines = [f"{margin}{before}{opening}"]
    for key, element in _elements(value):
        lines.append(literal(element, key, ",", indent + 4))
    lines.append(f"{margin}{closing}{after}")
    return "\n".join(lines)


def _inline(value: object) -> str:
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, tuple):
        body = ", ".join(map(_inline, value))
        return f"({body},)" if len(value) == 1 else f"({body})"
    if isinstance(value, dict):
        body = ", ".join([f"{_inline(key)}: {_inline(element)}" for key, element in value.items()])
        return f"{{{body}}}"
    return repr(value)


@cache
def _string(text: str) -> str:
    return python_string(text, "'" if text.count('"') > text.count("'") else '"')


def _elements(value: tuple[object, ...] | dict[object, object]) -> list[tuple[str, object]]:
    """Return each element with what stands before it, which in a dict is its key and a colon."""
    if isinstance(value, dict):
        return [(f"{_inline(key)}: ", element) for key, element in value.items()]
    return [("", element) for element in value]
