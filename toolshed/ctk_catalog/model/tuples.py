"""A quick way to make the named tuples of which a run has ten thousand."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

Named = TypeVar("Named", bound=tuple[object, ...])


def maker(named_tuple: type[Named]) -> Callable[[Iterable[object]], Named]:
    """Return what does the work of `named_tuple._make` in half the time, and counts no fields."""
    return partial(tuple.__new__, named_tuple)
