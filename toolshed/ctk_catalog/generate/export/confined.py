"""Render a user's template in a child process.

Jinja's sandbox keeps a template from Python's internals, but not from running without end or from
filling the memory.
"""

import json
import subprocess
import sys
from contextlib import suppress

from ...errors import Error
from . import template
from .data import Data

MOST_SECONDS = 10  # of processor time
_MOST_BYTES = 2**30
_GRACE = 3  # seconds to report the line in, before the system ends the child
_SLOWDOWN = 6  # how much longer a busy machine may take by the clock


def render(source: str, data: Data, name: str) -> str:
    """Return what `template.render` does, within the limits."""
    request = json.dumps({"source": source, "data": data, "name": name}).encode()
    # -P keeps the modules of the current folder out of the child.
    command = [sys.executable, "-P", "-m", __name__, str(MOST_SECONDS)]
    try:
        child = subprocess.run(
            command, input=request, capture_output=True, timeout=MOST_SECONDS * _SLOWDOWN
        )
    except subprocess.TimeoutExpired as error:
        raise Error(f"{name}: {_too_slow(MOST_SECONDS)}.") from error
    if child.returncode:
        cause = child.stderr.decode(errors="replace").splitlines()[-1:]
        raise Error(f"{name}: was stopped, for taking too much time or memory.", *cause)
    answer: dict[str, str] = json.loads(child.stdout)
    if "error" in answer:
        raise Error(answer["error"])
    return answer["text"]


def _too_slow(seconds: int) -> str:
    return f"it runs for more than {seconds} seconds"


def _limit_this_process(seconds: int) -> None:
    """Cap this process's resources. Outside Linux, the parent's clock is the only limit."""
    if sys.platform == "linux":
        import resource
        import signal

        def stop(*_: object) -> None:
            raise TimeoutError(_too_slow(seconds))

        signal.signal(signal.SIGXCPU, stop)
        with suppress(ValueError):  # a stricter limit is in force already
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + _GRACE))
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))


def _answer_the_parent() -> None:
    request = json.load(sys.stdin.buffer)
    _limit_this_process(int(sys.argv[1]))
    try:
        answer = {"text": template.render(**request)}
    except Error as error:
        answer = {"error": error.args[0]}
    print(json.dumps(answer))


if __name__ == "__main__":
    _answer_the_parent()
