"""Keep a catalog of CUDA Toolkit library names true to what NVIDIA ships.

The command line is the interface, and every module here is private.
"""
