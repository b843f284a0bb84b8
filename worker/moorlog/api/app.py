"""The application: its routes, its description and its access log."""

import time
from importlib.metadata import version

import structlog
from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moorlog.api import (
    agent,
    erasing,
    failures,
    health,
    keys,
    ledger,
    limits,
    memories,
    page,
    sign_in,
    tenants,
    wire,
)
from moorlog.api.origins import OtherOrigins
from moorlog.api.shares import Shares
from moorlog.api.state import State

log = structlog.get_logger()


def create_app(state: State) -> FastAPI:
    # Keys get pasted into /docs, so it loads no script from another host.
    app = FastAPIOffline(
        title="Moorlog",
        summary="Memory for AI agents that can be proved.",
        version=version("moorlog"),
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.moorlog = state
    for part in (memories, erasing, agent):
        app.include_router(part.router, dependencies=[Depends(limits.wait_for_turn)])
    # These are outside the owner's share, so that the owner can revoke a key that floods it.
    for part in (sign_in, keys, tenants, page):
        app.include_router(part.router, dependencies=[Depends(limits.wait_to_enter)])
    app.include_router(ledger.router)
    app.include_router(health.router)
    failures.explain_in(app)
    app.add_middleware(limits.Limits, Shares())
    app.add_middleware(OtherOrigins)
    app.add_middleware(_AccessLog)
    app.openapi()["components"].setdefault("schemas", {}).update(wire.SCHEMAS)
    tenants.describe_user_header(app.openapi())
    return app


class _AccessLog:
    """Logs each answer by its route, never by what the caller sent, and keeps it out of caches."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Cache-Control", "no-store")
                headers["X-Content-Type-Options"] = "nosniff"
                log.info(
                    "request",
                    operation=getattr(scope.get("route"), "name", None),
                    status=message["status"],
                    owner=scope.get("state", {}).get("owner"),
                    ms=round((time.monotonic() - started) * 1000, 1),
                )
            await send(message)

        await self._app(scope, receive, send_and_log)
