"""Looking after what is stored: reconciling, restoring, and rotating keys."""
