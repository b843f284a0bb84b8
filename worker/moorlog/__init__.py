"""Memory for AI agents that can be proved."""
