"""The SDK against the lies in `cases/`, which the SDKs of other languages replay too."""

import json
from inspect import isgenerator

import msgspec
import pytest
from pydantic.alias_generators import to_snake

from moorlog import ApiError, Bundle, InputError, Moorlog, VerificationError
from moorlog.client import proof_calls
from tests.support import lies
from tests.support.api import scripted_server
from tests.support.replay import Replay

FILES = {path.stem: json.loads(path.read_text()) for path in sorted(lies.FOLDER.glob("*.json"))}
CASES = {
    f"{kind}: {case['name']}": (file["world"], case["steps"])
    for kind, file in FILES.items()
    for case in file["cases"]
}


@pytest.fixture(scope="module")
def server():
    replay = Replay()
    with scripted_server(replay.respond) as replay.url:
        yield replay


def connect(server, world, **options):
    trusted = {to_snake(name): key for name, key in world["trusted"].items()}
    return Moorlog(server.url, "key", rpc_url=f"{server.url}/rpc", retries=0, **trusted | options)


def take(server, log, world, step):
    """Check that a step ends as it should."""
    server.play(world, step)
    name, arguments, expect = to_snake(step["call"]), step["args"], step["expect"]
    if name == "verify_bundle":
        name, arguments = "verify", [Bundle.from_json(json.dumps(arguments[0]))]
    try:
        result = getattr(log, name)(*arguments)
        result = list(result) if isgenerator(result) else result
    except VerificationError as error:
        assert {"verdict": error.verdict, "step": error.step} == expect, error
    except ApiError as error:
        assert expect == {"verdict": "error"}, error
    else:
        fields = {name: getattr(result, to_snake(name)) for name in expect.get("result", {})}
        assert {"verdict": "ok", "result": json.loads(msgspec.json.encode(fields))} == expect


def test_the_files_are_up_to_date():
    written = {path.name: path.read_text() for path in lies.FOLDER.glob("*.json")}
    is_current = written == lies.files()
    assert is_current, "run python -m tests.support.lies"
    assert len(CASES) == sum(len(file["cases"]) for file in FILES.values())


@pytest.mark.parametrize("name", CASES)
def test_case(server, name, monkeypatch):
    # Nothing here uses TLS, and loading the system's certificates would take half the time.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(lies.FOLDER))
    monkeypatch.setattr(proof_calls, "_TIP_PAUSES", (0, 0))
    world, steps = CASES[name]
    with connect(server, world) as log:
        for step in steps:
            take(server, log, world, step)


def test_a_state_file_carries_what_was_verified_to_the_next_client(server, tmp_path):
    world, (first, rewritten, _) = CASES["shared: a log rewritten at greater length"]
    path = tmp_path / "state.json"
    with connect(server, world, state_file=path) as already_open:
        with connect(server, world, state_file=path) as log:
            take(server, log, world, first)
        with connect(server, world, state_file=str(path)) as log:
            take(server, log, world, rewritten)
        take(server, already_open, world, rewritten)
    with connect(server, world) as forgetful:
        take(server, forgetful, world, rewritten | {"expect": lies.returns(anchoredCount=8)})
    assert [each["count"] for each in json.loads(path.read_text()).values()] == [6]

    path.write_text('{"settings": true}')
    for wrong in path, tmp_path, tmp_path / "no folder" / "state.json":
        with pytest.raises(InputError, match="state_file"):
            connect(server, world, state_file=wrong)
    with pytest.raises(InputError, match="needs rpc_url"):
        Moorlog(server.url, "key", state_file=tmp_path / "other.json")
