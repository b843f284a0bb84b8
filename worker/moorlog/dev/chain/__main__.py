"""`python -m moorlog.dev.chain FOLDER PORT [OPTIONS]` runs a local chain until it is signalled."""

import signal
import threading
import time
from pathlib import Path

import click
import msgspec

from moorlog.dev.chain.dispatch import Dispatcher
from moorlog.dev.chain.node import Node
from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.chain.server import RpcServer


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("port", type=int)
@click.argument("options", default="{}")
def main(folder: Path, port: int, options: str) -> None:
    """Serve the chain kept in FOLDER on 127.0.0.1:PORT. OPTIONS is a ChainOptions in JSON."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    dispatcher = Dispatcher(Node(folder, msgspec.json.decode(options, type=ChainOptions)))
    threading.Thread(target=RpcServer(port, dispatcher).serve_forever, daemon=True).start()
    while not signals:
        time.sleep(0.1)
        dispatcher.tick()
    dispatcher.close()


if __name__ == "__main__":
    main()
