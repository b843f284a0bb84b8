from tests.support.agent import api, endpoint, llm, me

__all__ = ["api", "endpoint", "llm", "me"]
