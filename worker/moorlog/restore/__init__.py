"""Mending Postgres and the archive from an audit's findings. Start reading at `plan.py`."""
