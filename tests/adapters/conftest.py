"""The frameworks take seconds to import, so each test file imports its own in a fixture."""

import json
import os
from contextlib import ExitStack

import pytest

from moorlog import Moorlog
from moorlog.auth import api_keys
from tests.support.api import Api, http, scripted_server, shared_stack
from tests.support.logs import new_owner, vault_of

# Before either framework is imported, so that neither reports to its maker.
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


@pytest.fixture(scope="session")
def api(services, template, tmp_path_factory):
    with shared_stack(services, template, tmp_path_factory) as stack:
        yield Api(stack).ready()


@pytest.fixture
def cleanup():
    with ExitStack() as cleanup:
        yield cleanup


@pytest.fixture
def key(api):
    return api_keys.create(vault_of(api.stack), new_owner(), can_erase=True).key


@pytest.fixture
def log(api, key, cleanup):
    return cleanup.enter_context(Moorlog(api.url, key))


@pytest.fixture
def watched(api, key, cleanup):
    """Another client of `log`. It calls `after(path, answer)` before it gets each answer, and
    loses the answer if that returns True."""

    def watched(after):
        def respond(request):
            passed = {name: value for name, value in request.headers.items() if name != "Host"}
            url, body = api.url + request.path, request.body
            response = http.request(request.command, url, headers=passed, content=body)
            answer = json.loads(response.text)
            return None if after(request.path, answer) else (response.status_code, answer)

        return cleanup.enter_context(Moorlog(cleanup.enter_context(scripted_server(respond)), key))

    return watched
