from tests.support.agent import api, endpoint, llm, me
from tests.support.browser import browser, page

__all__ = ["api", "browser", "endpoint", "llm", "me", "page"]
