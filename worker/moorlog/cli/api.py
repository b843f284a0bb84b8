"""`moorlog api`"""

import os
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import click

from moorlog import extras
from moorlog.settings import ApiSettings


@click.command()
@click.option(
    "--host",
    help="Where to listen.  [default: MOORLOG_API_URL's host if that is an IP address, "
    "or 127.0.0.1]",
)
@click.option(
    "--port", type=click.IntRange(1, 65_535), help="[default: MOORLOG_API_URL's port, or 8000]"
)
def api(host: str | None, port: int | None) -> None:
    """Serve the HTTP API. Any number may run at once."""
    extras.require("api")
    from moorlog.api.server import serve

    # With no address set, wallets sign in to the one that is listened on.
    unset = not os.environ.get("MOORLOG_API_URL", "").strip()
    own = {"MOORLOG_API_URL": f"http://127.0.0.1:{port}"} if port and unset else {}
    settings = ApiSettings.of(os.environ | own)
    address = urlsplit(settings.api_url)
    with suppress(ValueError):
        host = host or str(ip_address(address.hostname or ""))
    serve(settings, host or "127.0.0.1", port or address.port or 8000)
