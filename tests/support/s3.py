"""S3 on loopback: a real server, SeaweedFS from conda-forge, and a scripted one for faults."""

import json
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import free_port
from moorlog.dev.install import install, user_cache
from moorlog.dev.process import Process
from tests.support.waiting import wait_for

BUCKET = "archive"
HANG = None


@contextmanager
def s3_server(folder):
    """Yields the `AWS_*` variables with which `s3://archive/…` reaches the server."""
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    credentials = [{"accessKey": key, "secretKey": secret}]
    identity = {
        "name": "test",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [install("seaweedfs", "4", user_cache()) / "weed", "server", "-s3"]
    command += [f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.max=40", "-volume.minFreeSpace=0"]
    command += ["-master.raftHashicorp", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    server = Process("seaweedfs", command, folder / "logs" / "weed.log", inherited_env())

    def answers(method, url):
        assert server.running, server.output()[-3_000:]
        try:
            return httpx2.request(method, url).status_code < 500
        except httpx2.TransportError:
            return False

    try:
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        wait_for(
            lambda: answers("POST", f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/")
        )
        wait_for(lambda: answers("GET", endpoint))
        yield {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
        }
    finally:
        server.kill()


@contextmanager
def scripted_s3(monkeypatch, status_for):
    """Points `s3://` at a server that answers `status_for(method)`. Yields the methods it heard."""
    heard, is_over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            heard.append(self.command)
            if (status := status_for(self.command)) is HANG:
                is_over.wait()
                return
            self.send_response_only(status)
            self.send_header("Content-Length", "0")
            self.send_header("ETag", '"1"')
            self.send_header("Last-Modified", self.date_time_string())
            self.end_headers()

        do_GET = do_HEAD = do_PUT = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        try:
            yield heard
        finally:
            is_over.set()
            server.shutdown()
