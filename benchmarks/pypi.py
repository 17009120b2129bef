"""`--pypi --check` for a release that is on record, beside downloading its wheels again."""

from measure import UPDATE, cost

from support.downloads import REPO

COMMAND = [UPDATE, "--pypi", "13.4.3", "--check"]

again = cost([*COMMAND, "--reread"], REPO)
known = cost(COMMAND, REPO)
print(
    f"--pypi 13.4.3 --check: {known.seconds:.1f} s against {again.seconds:.1f} s with --reread,"
    f" {again.seconds / known.seconds:.0f} times faster"
)
