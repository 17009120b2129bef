"""Audit built binaries, whoever made them. Nothing that is read here is executed.

inputs.py reads them into distributions. assessment.py judges one binary: links.py and releases.py
tell which releases it runs with, and devices.py on which GPUs and drivers. verdict.py sums that up
for each distribution, with gpu_verdicts.py and requirements.py, and report.py prints it.
"""
