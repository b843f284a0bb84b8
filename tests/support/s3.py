"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import json
import secrets
from contextlib import contextmanager

import httpx2

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import free_port
from moorlog.dev.install import install, user_cache
from moorlog.dev.process import Process
from tests.support.waiting import wait_for

BUCKET = "archive"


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
