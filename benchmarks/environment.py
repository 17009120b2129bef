"""An audit of an environment with torch, beside `import torch` in it."""

import os
from functools import partial

from measure import TOOL, cost, in_turns

from support.environments import fresh_install

# uv compiles nothing, so the first import has to be free to write its bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
venv = fresh_install("torch")
audit = partial(cost, [TOOL, "audit", venv.root])
ours, theirs = in_turns(audit, partial(cost, [venv.python, "-c", "import torch"]), runs=5)
print(
    f"an environment with torch: {ours.seconds:.2f} s against {theirs.seconds:.2f} s for"
    f" `import torch`, {ours.seconds / theirs.seconds:.2f} times; {ours.megabytes:.0f} MB of memory"
)
