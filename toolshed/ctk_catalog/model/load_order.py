"""The order in which to load files so that each finds what it links already there."""

from collections.abc import Iterable, Mapping


def dependencies_first(links: Mapping[str, Iterable[str]]) -> list[str]:
    """Return the keys, each after those that it links and otherwise in the order given.

    Unlike graphlib this takes a circle, which the links of several versions together can form.
    """
    ordered: list[str] = []
    begun: set[str] = set()
    for root in links:
        path = [] if root in begun else [root]
        while path:
            begun.add(path[-1])
            waiting = [each for each in links[path[-1]] if each in links and each not in begun]
            if waiting:
                path.append(waiting[0])
            else:
                ordered.append(path.pop())
    return ordered
