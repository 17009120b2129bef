"""What reading a helper's source tells of its value."""

import ast

import pytest

from ctk_catalog.catalog.expressions import Expressions, Term, UnknownValue

SOURCE = '''
import os
from pathlib import PurePosixPath

BIN = os.path.join("nvidia", "bin")

class Dirs:
    x64: tuple = ("default",)

    def __init__(self, x64=("default",)):
        self.x64 = x64

    @classmethod
    def only(cls, *paths):
        return cls(x64=paths)

def helper(base, old="old"):
    """A docstring."""
    path = PurePosixPath(base)
    if base == "none":
        return ()
    return ((path / "x64").as_posix(), f"{base}/lib", old)

def shadows(*, BIN="other"):
    return (BIN,)

def loops():
    for each in "ab":
        return (each,)

def endless(a):
    return endless(a)

def doubles(a):
    return (*doubles(a), *doubles(a))
'''


def read(expression, *keys):
    expressions = Expressions(ast.parse(SOURCE))
    term = Term(ast.parse(expression, mode="eval").body)
    return expressions.strings(expressions.at(term, *keys))


def run(expression):
    namespace = {}
    exec(SOURCE, namespace)
    return eval(expression, namespace)


@pytest.mark.parametrize(
    "expression",
    [
        "helper(BIN)",
        "helper('none')",
        "helper('a', old=BIN)",
        "(*helper('a', 'b'), BIN) if not False else ()",
    ],
)
def test_reading_gives_what_running_does(expression):
    assert read(expression) == run(expression)


@pytest.mark.parametrize("expression", ["Dirs()", "Dirs(x64=helper('a'))", "Dirs.only('a', BIN)"])
def test_field_of_a_call_is_what_running_gives(expression):
    assert read(expression, "x64") == run(expression).x64


@pytest.mark.parametrize(
    "expression",
    [
        "shadows()",
        "loops()",
        "endless(1)",
        "doubles(1)",
        "imported('a')",
        "(BIN.upper(),)",
        "helper(*BIN)",
    ],
)
def test_anything_else_is_unknown(expression):
    with pytest.raises(UnknownValue):
        read(expression)
