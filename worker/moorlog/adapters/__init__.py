"""What `moorlog.langgraph` and `moorlog.openai_agents` are made of. It imports no framework."""
