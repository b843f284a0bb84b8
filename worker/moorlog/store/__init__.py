"""Everything that Postgres holds."""
