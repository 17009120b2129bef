"""One shared library, given by itself."""

from collections.abc import Iterator
from functools import partial

from .input_file import InputFile
from .member import Bundle, Member, open_file


def bundles(file: InputFile) -> Iterator[Bundle]:
    yield Bundle(file.name, [Member(file.name, partial(open_file, str(file.path)))])
