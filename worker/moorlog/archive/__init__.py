"""Sealed copies in object storage, from which Postgres can be rebuilt."""
