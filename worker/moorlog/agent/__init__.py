"""The language model, and what uses it: ingest and chat."""
