"""Repair the child of a fork that happened while another thread was loading."""

import _thread
import sys


def forget_unfinished_imports() -> None:
    """Let this thread import anew whatever a thread that the fork left behind was importing.

    A load imports modules late. Python locks each module while it is imported, and does not
    release those locks in a child, where the next import of it would wait for ever. It offers no
    public way to release them, so on a Python that keeps them elsewhere this does nothing.
    """
    locks = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) == _thread.get_ident():
            continue
        locks.pop(name, None)
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if getattr(spec, "_initializing", False):
            del sys.modules[name]
