"""The `ctk-catalog` command, with one module for each subcommand.

A subcommand parses, calls and prints. It imports its machinery when it runs, so --help is quick.
"""

import click

from . import (
    add,
    arch,
    audit,
    check,
    diff,
    export,
    forget,
    generate,
    init,
    retire,
    scan,
    update,
    verify,
    which,
)

update_catalog = update.update


@click.group(
    commands=[
        update.update,
        add.add,
        retire.retire,
        forget.forget,
        scan.scan,
        diff.diff,
        which.which,
        audit.audit,
        init.init,
        generate.generate,
        export.export,
        check.check,
        verify.verify,
        arch.arch,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ctk-catalog")
def main() -> None:
    """Keep a catalog of CUDA Toolkit library names true to what NVIDIA ships.

    Exit codes: 0 done or clean; 1 a check found something; 2 bad input or usage, with nothing
    written.
    """
