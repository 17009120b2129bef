"""What each command does to a workspace, from its arguments to the disk. One module for each."""
