"""Audit anyone's built binaries. Nothing that is read here is executed.

inputs.py reads them into packages. links.py and needs.py tell which releases a binary can run with,
and devices.py on which GPUs. judge.py adds what its package says, and report.py prints it all.
"""
