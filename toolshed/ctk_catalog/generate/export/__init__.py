"""Exports: the view as versioned plain data, and the templates that other languages get it by.

A format is one file in templates/export/. docs/exports.md describes the data.
"""
