"""Run long reads side by side, with a progress bar on a terminal."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")
# Is told what further fraction of a job is done. It raises once the result is no longer wanted.
Advance = Callable[[float], None]

# Inflating and pip run outside the GIL, so threads do. Unlike processes, they cannot be orphaned.
WORKERS = min(4, os.cpu_count() or 1)


class _Cancelled(BaseException):
    pass


def unwatched(fraction: float) -> None:
    """Do nothing. This is the `Advance` for work whose progress nobody follows."""


def run(jobs: Sequence[Callable[[Advance], Result]], title: str) -> list[Result]:
    """Return the results in order. The first error, or Ctrl-C, stops the rest at the next read."""
    from concurrent.futures import ThreadPoolExecutor, wait  # which imports logging

    stop = threading.Event()
    done = [0.0] * len(jobs)

    def work(index: int) -> Result:
        def advance(fraction: float) -> None:
            if stop.is_set():
                raise _Cancelled
            done[index] = min(1.0, done[index] + fraction)

        advance(0)
        result = jobs[index](advance)
        done[index] = 1.0
        return result

    with _progress_bar(title, len(jobs)) as show, ThreadPoolExecutor(WORKERS) as pool:
        try:
            futures = [pool.submit(work, index) for index in range(len(jobs))]
            pending = set(futures)
            while pending:
                finished, pending = wait(pending, timeout=0.1)
                for future in futures:
                    if future in finished:
                        future.result()  # raises the job's error
                show(sum(done))
            return [future.result() for future in futures]
        finally:
            stop.set()


@contextmanager
def _progress_bar(title: str, total: int) -> Iterator[Callable[[float], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield unwatched
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(title, total=total)
        yield lambda completed: progress.update(task, completed=completed)
