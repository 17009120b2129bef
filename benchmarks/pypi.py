"""`--pypi` for a release that is on record, beside downloading its wheels again."""

import tempfile

from measure import TOOL, UPDATE, cost

COMMAND = [UPDATE, "--pypi", "13.4.3"]

with tempfile.TemporaryDirectory() as workspace:
    cost([TOOL, "init"], workspace)
    known = cost(COMMAND, workspace)
    again = cost([*COMMAND, "--reread"], workspace)
print(
    f"--pypi 13.4.3: {known.seconds:.1f} s against {again.seconds:.1f} s with --reread,"
    f" {again.seconds / known.seconds:.0f} times faster"
)
