"""Audit an installed environment as this machine would load it. Nothing in it is executed.

layout.py finds the environment, and packages.py and inventory.py read what is installed. linker.py
follows the system's rules, and loading.py applies them to each package to find what would fail.
integrity.py compares NVIDIA's files with their records. diagnosis.py groups the failures by cause,
cures.py gives each cause its commands, and report.py prints it all.
"""
