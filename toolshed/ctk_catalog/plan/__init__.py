"""Decide what the catalog and the evidence are to become. Nothing here reads or writes."""
