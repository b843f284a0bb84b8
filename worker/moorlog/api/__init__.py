"""The HTTP service. It needs the `api` extra."""
