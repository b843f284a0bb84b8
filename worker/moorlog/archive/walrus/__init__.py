"""The optional replica of the archive on Walrus."""
