"""HTTP on loopback, with keep-alive."""

import re
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from moorlog.dev.chain.dispatch import Dispatcher

MAX_REQUEST_BYTES = 50 * 1024  # a validator's default

# Pages from elsewhere stay out, since this node lets any caller change its accounts.
_LOCAL_ORIGIN = re.compile(r"https?://(127\.0\.0\.1|localhost)(:\d+)?")


class RpcServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, port: int, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        super().__init__(("127.0.0.1", port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: RpcServer

    def do_OPTIONS(self) -> None:
        self._send(b"Access-Control-Allow-Headers: Content-Type\r\n", b"")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif int(length) > MAX_REQUEST_BYTES:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif self.headers.get_content_type() != "application/json":
            # Which also makes a browser ask first whether its page may send this.
            self.send_error(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        else:
            body = self.server.dispatcher.answer(self.rfile.read(int(length)))
            self._send(b"Content-Type: application/json\r\n", body)

    def _send(self, headers: bytes, body: bytes) -> None:
        if _LOCAL_ORIGIN.fullmatch(origin := self.headers.get("Origin", "")):
            headers += b"Access-Control-Allow-Origin: %b\r\n" % origin.encode()
        head = b"HTTP/1.1 200 OK\r\n%bContent-Length: %d\r\n\r\n" % (headers, len(body))
        self.wfile.write(head + body)

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()
