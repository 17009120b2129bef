"""Tell what a run or a release changed, as a list of sections for the terminal or for Markdown."""
