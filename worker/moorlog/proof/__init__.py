"""Leaves, trees, bundles and prompts: pure functions, no I/O."""
