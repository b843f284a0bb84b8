"""Letting a page at another origin call the API, with a credential that it already holds."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from moorlog.protocol.owners import USER_HEADER

# These need no credential. Were they open, any site could sign up through a visitor's browser, to
# a server on that visitor's machine or private network.
_SAME_ORIGIN_ONLY = ("/v1/auth/challenge", "/v1/auth/wallet", "/v1/auth/oidc", "/v1/site")


class OtherOrigins:
    """Any origin will do, since the API has no cookies: a browser adds no credential by itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open = CORSMiddleware(
            app,
            allow_origins=["*"],
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Idempotency-Key", USER_HEADER],
            expose_headers=["Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        is_open = path.startswith("/v1/") and path not in _SAME_ORIGIN_ONLY
        await (self._open if is_open else self._app)(scope, receive, send)
