"""A running `moorlog api`, and callers to try it with."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx2
from solders.pubkey import Pubkey

from moorlog.auth import api_keys, sessions
from moorlog.dev.folder import free_port
from moorlog.store import suspensions
from tests.support.deployment import Deployment
from tests.support.logs import new_owner, vault_of
from tests.support.waiting import wait_for

http = httpx2.Client(timeout=60, trust_env=False)

ENDINGS = ["revocation", "sign-out", "suspension"]


class Caller(NamedTuple):
    url: str
    token: str | None = None
    owner: Pubkey | None = None

    def request(self, method, path, headers=None, **options):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return http.request(method, self.url + path, headers=bearer | (headers or {}), **options)

    def get(self, path, **params):
        return self.request("GET", path, params=params)

    def post(self, path, **body):
        return self.request("POST", path, json=body)

    def remember(self, content, **metadata):
        response = self.post("/v1/memories", content=content, metadata=metadata)
        assert response.status_code == 201, response.text
        return response.json()

    def recall(self, query, **options):
        response = self.post("/v1/recall", query=query, **options)
        assert response.status_code == 200, response.text
        return [hit["content"] for hit in response.json()["hits"]]

    @contextmanager
    def slow_post(self, path, **body):
        """Sends the head, and waits until the server asks for the body.

        Yields a function that sends the body, and returns the status.
        """
        url, data = httpx2.URL(self.url), json.dumps(body).encode()
        head = [f"POST {path} HTTP/1.1", f"Host: {url.host}", f"Authorization: Bearer {self.token}"]
        head += [f"Content-Length: {len(data)}", "Expect: 100-continue", "", ""]
        with socket.create_connection((url.host, url.port), timeout=60) as connection:
            connection.sendall("\r\n".join(head).encode())
            assert connection.recv(1024).startswith(b"HTTP/1.1 100")

            def finish():
                connection.sendall(data)
                with HTTPResponse(connection) as response:
                    response.begin()
                    return response.status

            yield finish

    def at(self, api):
        return self._replace(url=api.url)


class Api:
    """One process, with settings overridden as in `Api(stack, rate_limit=5)`."""

    def __init__(self, stack, **settings):
        self.stack = stack
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        env = {f"MOORLOG_{name.upper()}": value for name, value in settings.items()}
        self.process = stack.spawn("api", "--port", port, env={"MOORLOG_API_URL": None} | env)
        self.stranger = Caller(self.url)

    def ready(self):
        def answers():
            assert self.process.running, self.process.output()
            with suppress(httpx2.ConnectError):
                return self.stranger.get("/readyz").status_code == 200

        wait_for(answers)
        return self

    def caller(self, owner=None):
        owner = owner or new_owner()
        return Caller(self.url, api_keys.create(vault_of(self.stack), owner).key, owner)

    def signed_in(self, owner=None, seconds=600):
        owner, keys = owner or new_owner(), vault_of(self.stack).master_keys
        with self.stack.engine.begin() as db:
            return Caller(self.url, sessions.start(db, keys, owner, seconds).token, owner)

    def doomed(self, ending):
        """A caller, a function that ends its access in this way, and the status from then on."""
        caller = self.signed_in() if ending == "sign-out" else self.caller()

        def end():
            if ending == "sign-out":
                assert caller.post("/v1/auth/sign-out").status_code == 204
            elif ending == "revocation":
                assert api_keys.revoke(vault_of(self.stack), api_keys.id_of(caller.token), None)
            else:
                with self.stack.engine.begin() as db:
                    assert suspensions.suspend(db, str(caller.owner))

        return caller, end, 403 if ending == "suspension" else 401


@contextmanager
def shared_stack(services, template, tmp_path_factory):
    """What the `stack` fixture gives, for fixtures that outlast one test."""
    with Deployment(services, template, tmp_path_factory.mktemp("api")) as stack:
        yield stack


@contextmanager
def scripted_server(respond, tls=None):
    """Yields a loopback address. `respond(request)` gives `(status, JSON[, headers])`.

    If it gives None, the connection is dropped unanswered. `tls` is an `ssl.SSLContext`.
    """

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (reply := respond(self)) is None:
                return
            status, value, *headers = reply
            body = json.dumps(value).encode()
            self.send_response(status)
            for name, text in dict(*headers, **{"Content-Length": len(body)}).items():
                self.send_header(name, str(text))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def by_email(api, token):
    return api.stranger.post("/v1/auth/oidc", idToken=token)
