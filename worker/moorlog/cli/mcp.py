"""`moorlog mcp`"""

from functools import partial

import click

from moorlog import extras
from moorlog.settings import McpSettings


@click.command()
def mcp() -> None:
    """Offer remember, recall, supersede, erase and verify to an MCP host, over stdio.

    It needs MOORLOG_API_URL and MOORLOG_API_KEY; to verify, MOORLOG_RPC_URL and MOORLOG_REGISTRY.
    """
    extras.require("mcp")
    from moorlog.client.asynchronous import AsyncMoorlog
    from moorlog.client.mcp_server import create_server

    settings = McpSettings.load()
    chain = None
    if settings.rpc_url and settings.registry:
        program = {"registry": settings.registry, "program_id": settings.program_id}
        chain = {"rpc_url": settings.rpc_url[0]} | program
    connect = partial(AsyncMoorlog, settings.api_url, settings.api_key)
    create_server(connect, chain, str(settings.owner) if settings.owner else None).run("stdio")
