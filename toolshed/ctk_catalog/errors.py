"""The one exception that the command line turns into a message and exit code 2."""


class Error(Exception):
    """Bad input or usage. Each argument is one line; together they name file, cause and fix."""
