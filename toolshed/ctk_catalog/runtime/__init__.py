"""The loader's logic, which generation copies beside the data. docs/loader.md has a map of it.

It imports only the standard library, and its code names no library. Programs pay for it at every
start, so a module as slow as `re` or `typing` is imported only in the function that needs it.
"""
