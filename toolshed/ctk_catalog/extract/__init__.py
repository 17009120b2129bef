"""Turn whatever NVIDIA ships into scans. Nothing that is read here is executed.

inputs.py finds the inputs, containers/ opens each and yields its members, and scan.py makes a Scan
of them: decoys.py says which to drop, and binaries/ reads the rest.
"""
