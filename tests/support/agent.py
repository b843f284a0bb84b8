"""Fixtures for an API whose language model is scripted. Recall in it is the real, ranked one."""

import json

import pytest

from tests.support.api import Api, http, shared_stack
from tests.support.llm import scripted_llm
from tests.support.waiting import wait_for

RPC_KEY = "operators-rpc-key-71c2"


@pytest.fixture(scope="session")
def endpoint():
    with scripted_llm() as llm:
        yield llm


@pytest.fixture(scope="session")
def api(services, template, tmp_path_factory, endpoint):
    with shared_stack(services, template, tmp_path_factory) as stack:
        nodes = {"rpc_url": f"{stack.rpc.url}/?key={RPC_KEY}", "public_rpc_url": stack.rpc.url}
        api = Api(stack, max_sign_ups=100, **nodes, **endpoint.settings).ready()
        caller = api.caller()
        wait_for(lambda: caller.post("/v1/recall", query="loaded?").is_success, 200, "the embedder")
        yield api


@pytest.fixture
def llm(endpoint):
    endpoint.reset()
    return endpoint


@pytest.fixture
def me(api):
    return api.caller()


def ingest(me, words="I love coffee.", key=None, **fields):
    body = {"messages": [{"role": "user", "content": words}]} | fields
    return me.request("POST", "/v1/ingest", {"Idempotency-Key": key} if key else {}, json=body)


def learned(response):
    assert response.status_code == 200, response.text
    return [receipt["content"] for receipt in response.json()["receipts"]]


def stored(me, **filters):
    return [view["content"] for view in me.get("/v1/memories", **filters).json()["memories"]]


def chat(me, messages, **fields):
    """The events of the reply."""
    bearer = {"Authorization": f"Bearer {me.token}"}
    body = {"messages": messages} | fields
    with http.sse(f"{me.url}/v1/chat", method="POST", headers=bearer, json=body) as stream:
        for event in stream:
            yield json.loads(event.data)
