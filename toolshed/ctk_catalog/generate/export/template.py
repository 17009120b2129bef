"""Render a template over the data in Jinja's sandbox, and say where and why that fails."""

import traceback
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ...errors import Error
from ...text import did_you_mean
from .data import Data
from .filters import FILTERS

MOST_CHARACTERS = 64 * 2**20
_FILE_NAME = "<template>"  # what Jinja calls a template of no file in a traceback


def render(source: str, data: Data, name: str) -> str:
    """Return what the template makes of the data. *name* is for messages."""
    environment = SandboxedEnvironment(
        loader=_NoOtherFiles(), undefined=_Unknown, keep_trailing_newline=True
    )
    environment.filters.update(FILTERS)
    try:
        pieces = []
        length = 0
        for piece in environment.from_string(source).generate(data, data=data):
            pieces.append(piece)
            length += len(piece)
            if length > MOST_CHARACTERS:
                raise ValueError(f"its output is longer than {MOST_CHARACTERS >> 20} MB")
        text = "".join(pieces)
        text.encode()  # a lone surrogate cannot be written
    except Exception as error:  # a template can raise whatever Python can
        cause = _cause(error)
        full_stop = "" if cause.endswith((".", "?")) else "."
        raise Error(f"{_place(error, name)}: {cause}{full_stop}") from error
    return text


class _NoOtherFiles(jinja2.BaseLoader):
    def get_source(self, environment: jinja2.Environment, template: str) -> NoReturn:
        raise jinja2.TemplateError(f"a template cannot read other files, such as {template!r}")


class _Unknown(jinja2.StrictUndefined):
    """A name that the data lacks. Any use of it is an error, which tells what there is."""

    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error  # as in {{ [mistyped] }}

    @property
    def _undefined_message(self) -> str:
        owner: Any = self._undefined_obj
        if self._undefined_hint:
            return self._undefined_hint
        if isinstance(owner, dict):
            return f"there is no {self._undefined_name!r} here, only {', '.join(map(str, owner))}"
        is_variable = owner is jinja2.utils.missing
        hint = did_you_mean(str(self._undefined_name), Data.__annotations__) if is_variable else ""
        return f"{super()._undefined_message}. {hint}".rstrip()


def _place(error: Exception, name: str) -> str:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"{name}, line {error.lineno}"
    place = name
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == _FILE_NAME:
            place = f"{name}, line {line}"
    return place


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "it needs too much memory"
    if isinstance(error, RecursionError):
        return "it calls itself without end, or is nested too deeply"
    if isinstance(error, jinja2.TemplateError) and error.message:
        return error.message
    return str(error) or type(error).__name__
