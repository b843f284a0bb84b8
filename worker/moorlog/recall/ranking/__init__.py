"""Ranked recall: words and meaning, scored in this process. It needs the `models` extra."""
