"""The filters of export templates, which keep a name or a folder as text in each language."""

import json
import re
from collections.abc import Callable, Iterable

from ...text import markdown_code, python_string

_CMAKE_ESCAPES = str.maketrans(
    {"\n": r"\n", "\r": r"\r", "\t": r"\t", **{each: f"\\{each}" for each in '"$@;'}}
)


def c_string(text: str) -> str:
    """Return a literal of C and C++ that holds *text* as UTF-8."""
    if "\0" in text:
        raise ValueError(f"{text!r} cannot be a C string")
    # An octal escape ends after three digits, a hexadecimal one never. ?? would begin a trigraph.
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % ord(match[0]), text.encode())
    return f'"{escaped.decode()}"'


def rust_string(text: str) -> str:
    text.encode()  # a lone surrogate is no Rust character
    escaped = re.sub(r'[^ -~]|["\\]', lambda match: f"\\u{{{ord(match[0]):x}}}", text)
    return f'"{escaped}"'


def cmake_list(values: Iterable[str]) -> str:
    """Return one quoted argument of `set`, whose value is the list of *values*."""
    if isinstance(values, str):
        raise TypeError(f"cmake_list takes a list, and {values!r} is one string")
    elements = []
    for value in values:
        escaped = value.translate(_CMAKE_ESCAPES)
        # CMake has no escape for these. They would join two elements, or be taken for a keyword.
        is_structural = value.count("[") != value.count("]") or "\\" in value
        if is_structural or value == "PARENT_SCOPE" or not escaped.isprintable():
            raise ValueError(f"{value!r} cannot be an element of a CMake list")
        elements.append(escaped)
    return f'"{";".join(elements)}"'


def identifier(text: str) -> str:
    """Return *text* with an underscore for each character that an identifier cannot have."""
    return re.sub(r"\A[0-9]|\W", "_", text, flags=re.ASCII)


def as_json(value: object, indent: int | None = None) -> str:
    """Return JSON. Unlike Jinja's `tojson`, it keeps the order of keys and is not for HTML."""
    return json.dumps(value, indent=indent, default=list)  # `map` and `select` give iterators


FILTERS: dict[str, Callable[..., str]] = {
    "c_string": c_string,
    "rust_string": rust_string,
    "cmake_list": cmake_list,
    "python_string": python_string,
    "markdown_code": markdown_code,
    "identifier": identifier,
    "json": as_json,
}
