"""The types that the rest of the tool speaks in, and their rules. Nothing here reads or writes."""
