"""`python -m bench.delay PORT TARGET SECONDS` passes connections on, with each request delayed."""

import asyncio
import sys
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress


async def _copy(source: StreamReader, sink: StreamWriter, seconds: float) -> None:
    """What comes in together goes out together, so the delay does not limit the throughput."""
    loop = asyncio.get_running_loop()
    with closing(sink), suppress(ConnectionError):
        while data := await source.read(1 << 20):
            if seconds:
                loop.call_later(seconds, sink.write, data)
            else:
                sink.write(data)
                await sink.drain()
        await asyncio.sleep(seconds)


async def _serve(port: int, target: int, seconds: float) -> None:
    async def connect(from_client: StreamReader, to_client: StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(
            _copy(from_client, to_server, seconds), _copy(from_server, to_client, 0)
        )

    await (await asyncio.start_server(connect, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
