"""Work out a value on another core. For Python's own work, a thread would only take turns."""

import marshal
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, TypeVar

Value = TypeVar("Value")

# Elsewhere a fork is unsafe or missing, and a new interpreter costs more than it would save.
HAS_SPARE_CORE = sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1
_PIPE_BYTES = 2**19  # room for the usual value, so that the child is gone before it is needed


@contextmanager
def computing(function: Callable[[], Value]) -> Iterator[Callable[[], Value]]:
    """Start *function* in a child process, and give a callable that returns its value.

    *function* must change nothing and return plain data, and no other thread may be running. If the
    child fails in any way, the callable runs *function* here, which then raises its own error.
    """
    answer = None

    def value() -> Value:
        if answer is not None and not answer.closed:
            with suppress(EOFError):
                computed: Value = marshal.loads(answer.read())
                return computed
        return function()

    with ExitStack() as stack:
        with suppress(OSError):  # such as a limit on processes
            if HAS_SPARE_CORE:
                answer = stack.enter_context(_child(function))
        yield value


@contextmanager
def _child(function: Callable[[], Any]) -> Iterator[IO[bytes]]:
    """Give the pipe that a child writes the value to. The child does not outlive the block."""
    import fcntl

    parent = os.getpid()
    receiving_end, sending_end = os.pipe()
    with open(receiving_end, "rb") as receiving, open(sending_end, "wb") as sending:
        fcntl.fcntl(sending, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        try:
            child = os.fork()
            if child == 0:
                receiving.close()  # so that writing ends it if its parent was killed
                sending.write(marshal.dumps(function()))
                sending.close()
        finally:
            if os.getpid() != parent:
                os._exit(0)  # even after an error or Ctrl-C: the rest is the parent's to do
        try:
            sending.close()
            yield receiving
        finally:
            with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
