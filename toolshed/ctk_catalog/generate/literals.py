"""Write data as Python source, laid out as `ruff format` would leave it."""

from typing import NamedTuple

from ..text import python_string

_WIDTH = 120


class _Element(NamedTuple):
    key: str  # with its colon; empty in a tuple
    value: object


def literal(value: object, before: str = "", after: str = "", indent: int = 0) -> str:
    """Return *value* between *before* and *after*, on one line if it fits there."""
    margin = " " * indent
    line = f"{margin}{before}{_inline(value)}{after}"
    if len(line) <= _WIDTH or not value or not isinstance(value, tuple | dict):
        return line
    opening, closing = "{}" if isinstance(value, dict) else "()"
    lines = [f"{margin}{before}{opening}"]
    for element in _elements(value):
        lines.append(literal(element.value, element.key, ",", indent + 4))
    lines.append(f"{margin}{closing}{after}")
    return "\n".join(lines)


def _inline(value: object) -> str:
    if isinstance(value, str):
        quote = "'" if value.count('"') > value.count("'") else '"'
        return python_string(value, quote)
    if not isinstance(value, tuple | dict):
        return repr(value)
    body = ", ".join(element.key + _inline(element.value) for element in _elements(value))
    if isinstance(value, dict):
        return f"{{{body}}}"
    return f"({body},)" if len(value) == 1 else f"({body})"


def _elements(value: tuple[object, ...] | dict[object, object]) -> list[_Element]:
    if isinstance(value, dict):
        return [_Element(f"{_inline(key)}: ", element) for key, element in value.items()]
    return [_Element("", element) for element in value]
