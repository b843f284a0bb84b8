"""The shared ledger in Postgres. These tables stay empty in a registry of accounts."""
