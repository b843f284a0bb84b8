"""Comparing Postgres, the archive and the chain, without changing them. Start at `report.py`."""
