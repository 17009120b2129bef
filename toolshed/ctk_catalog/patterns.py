"""Regular expressions that are compiled on first use, since a run needs few of the hundred."""

import re
from typing import AnyStr, cast


def lazy_compile(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return what stands in for `re.compile(source, flags)` in a module's constant."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        method = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, method)  # later calls go straight to it
        return method
