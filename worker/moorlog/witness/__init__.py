"""What an outsider runs: the witness, and the checks of its evidence and of a whole log."""
