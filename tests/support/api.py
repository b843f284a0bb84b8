"""A running `moorlog api`, and callers to try it with."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx2
from solders.pubkey import Pubkey

from moorlog.dev.folder import free_port
from moorlog.memory import api_keys
from tests.support.deployment import Deployment
from tests.support.logs import new_owner, vault_of
from tests.support.waiting import wait_for

http = httpx2.Client(timeout=60, trust_env=False)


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


@contextmanager
def shared_stack(services, template, tmp_path_factory):
    """What the `stack` fixture gives, for fixtures that outlast one test."""
    folder, outside_node = tmp_path_factory.mktemp("api"), os.environ.get("MOORLOG_TEST_RPC_URL")
    with Deployment(services, template, folder, outside_node) as stack:
        yield stack


@contextmanager
def scripted_server(respond):
    """Yields a loopback address. `respond(request)` gives `(status, JSON[, headers])`.

    If it gives None, the connection is dropped unanswered.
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
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
