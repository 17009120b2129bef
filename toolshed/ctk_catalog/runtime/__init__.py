"""The loader's logic, which generation copies beside the data.

It imports only the standard library, and its code names no library. Programs pay for it at every
start, so the modules that a load from a wheel does not need are imported late, ctypes among them.
docs/loader.md has a map of the modules.
"""
