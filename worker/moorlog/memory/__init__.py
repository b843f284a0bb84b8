"""Writing and reading memories: the part that holds the master key."""
