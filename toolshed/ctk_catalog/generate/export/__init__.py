"""What `export` prints: the view as versioned plain data, and a template for each format.

A format is one file in templates/export/. docs/export.md describes the data.
"""
