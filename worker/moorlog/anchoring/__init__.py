"""The worker. Start reading at `sweep.py`."""
