import asyncio
import json
from contextlib import ExitStack
from inspect import isasyncgen

import pytest

from moorlog import AsyncMoorlog, Moorlog
from tests.support.api import Api, http, scripted_server, shared_stack


class Awaited:
    """An `AsyncMoorlog` that looks like a `Moorlog`, so that one test serves both."""

    def __init__(self, *arguments, **options):
        self._runner, self._client = asyncio.Runner(), AsyncMoorlog(*arguments, **options)

    def __getattr__(self, name):
        async def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return [each async for each in result] if isasyncgen(result) else await result

        return lambda *arguments, **options: self._runner.run(call(*arguments, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._runner:
            self.__getattr__("__aexit__")()


@pytest.fixture(scope="session")
def api(services, template, tmp_path_factory):
    with shared_stack(services, template, tmp_path_factory) as stack:
        yield Api(stack).ready()


@pytest.fixture
def me(api):
    return api.caller()


@pytest.fixture
def cleanup():
    with ExitStack() as cleanup:
        yield cleanup


@pytest.fixture(params=[Moorlog, Awaited], ids=["sync", "async"])
def kind(request):
    return request.param


@pytest.fixture
def connect(api, cleanup):
    def connect(caller, kind=Moorlog, **options):
        program = api.stack.program
        own = {"rpc_url": api.stack.rpc.url, "registry": program.registry, "owner": caller.owner}
        return cleanup.enter_context(kind(caller.url, caller.token, **own | options))

    return connect


@pytest.fixture
def proxy(cleanup):
    """Stands before a server. `meddle(request, status, answer)` says what the client gets."""

    def proxy(url, meddle):
        def respond(request):
            passed = {name: value for name, value in request.headers.items() if name != "Host"}
            answer = http.request(
                request.command, url + request.path, headers=passed, content=request.body
            )
            return meddle(request, answer.status_code, json.loads(answer.text))

        return cleanup.enter_context(scripted_server(respond))

    return proxy
