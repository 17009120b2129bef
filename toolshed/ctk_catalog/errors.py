"""The one exception that the command line turns into a message and exit code 2."""


class Error(Exception):
    """Bad input or usage. Each argument is one line; together they name file, cause and fix."""


def not_as_planned(path: object) -> Error:
    """Return the error for an edit that its own check has failed."""
    return Error(
        f"{path} would not read as planned after the edit, so nothing was written. "
        "Please report this."
    )
