"""Ingest and chat keep the rules of every other call, however long the model takes."""

import pytest

from moorlog.crypto.hashes import user_id_of
from tests.support.api import ENDINGS
from tests.support.llm import facts
from tests.support.logs import export, query

SAID = {"role": "user", "content": "I love coffee."}
PATHS = ["/v1/ingest", "/v1/chat"]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_is_stored_if_access_ends_while_the_model_thinks(api, llm, ending, path):
    caller, end, refused = api.doomed(ending)
    caller.remember("before")
    llm.distil = lambda _: end() or facts("The user loves coffee.")
    answer = caller.post(path, messages=[SAID])
    assert answer.status_code == (200 if path == "/v1/chat" else refused)
    assert ("suspended" if refused == 403 else "revoked") in answer.text
    assert len(export(api.stack, caller.owner)) == 1


@pytest.mark.parametrize("path", PATHS)
def test_a_body_that_arrives_after_a_revocation_reaches_no_model(api, llm, path):
    caller, end, refused = api.doomed("revocation")
    with caller.slow_post(path, messages=[SAID]) as finish:
        end()
        assert (finish(), llm.requests) == (refused, [])


@pytest.mark.parametrize("path", PATHS)
def test_facts_that_pass_the_quota_are_all_refused(api, me, llm, path):
    me.remember("before")
    room_for_one = "UPDATE users SET stored_bytes = 4 * 2^30 - 1000 WHERE id = :id"
    query(api.stack, room_for_one, id=user_id_of(me.owner))
    llm.answers(facts("The user loves coffee.", "The user is awake."))
    assert "quota" in me.post(path, messages=[SAID]).text
    assert len(export(api.stack, me.owner)) == 1


def test_unknown_fields_are_refused(me, llm):
    for path in PATHS:
        assert me.post(path, messages=[SAID], model="another").status_code == 400
    refused = me.post("/v1/chat", messages=[SAID | {"images": []}])
    assert (refused.status_code, llm.requests) == (400, [])
    assert "messages[].role, messages[].content, memory" in refused.text
