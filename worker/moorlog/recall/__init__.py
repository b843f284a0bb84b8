"""Finding memories, by substring or by rank. Start reading at `search.py`."""
