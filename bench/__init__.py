"""Benchmarks: Moorlog and its baselines, measured in the same run on real services."""
