"""Putting back a memory that was superseded by mistake."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorlog import AsyncMoorlog, ErasedError, FalseProofError, InputError, Moorlog, NotFoundError
from moorlog.errors import GoneError
from moorlog.memory import copies, erasing, reinstating, writing
from moorlog.protocol.fields import write_time
from tests.support.agent import ingest, stored
from tests.support.api import scripted_server
from tests.support.llm import replacing
from tests.support.logs import vault_of

ALLERGY, CAT = "The user is allergic to peanuts.", "The user has a cat."


@pytest.fixture
def me(api):
    return api.signed_in()


@pytest.fixture
def log(me):
    with Moorlog(me.url, me.token) as log:
        yield log


def hide(log, memory):
    log.remember(CAT, {"supersedes": [memory.id]})
    return memory


def test_one_call_undoes_a_models_wrong_replaces(me, log, llm):
    old = log.get(log.remember(ALLERGY, {"kind": "health"}).id)
    llm.distil = replacing({CAT: [ALLERGY]})
    (wrong,) = ingest(me, "I have a cat.").json()["receipts"]
    assert ALLERGY not in me.recall("peanuts")

    copy = log.reinstate(*wrong["metadata"]["supersedes"])
    dated = {"at": write_time("at", old.created_at)}
    assert copy.metadata == {"kind": "health", "supersedes": [old.id], "moorlog": dated}
    assert log.recall("peanuts")[0].id == copy.id
    assert (stored(me), stored(me, live=True)) == ([ALLERGY, CAT, ALLERGY], [CAT, ALLERGY])


def test_a_memory_gets_its_space_key_and_time_back(me, log):
    place = {"space": "profile", "key": "city"}
    rome = log.remember("Lives in Rome.", occurred_at="2020-01-01T00:00:00Z", **place)
    log.remember("Lives in Paris.", **place)

    async def reinstate():
        async with AsyncMoorlog(me.url, me.token) as other:
            return await other.reinstate(rome.id)

    copy = asyncio.run(reinstate())
    assert copy.metadata["moorlog"] == rome.metadata["moorlog"]
    assert log.get_by_key(**place).id == copy.id and stored(me, live=True) == ["Lives in Rome."]


def test_however_often_it_is_asked_one_copy_is_live(me, log):
    old = log.remember(ALLERGY)
    assert log.reinstate(old.id).id == old.id
    hide(log, old)
    with ThreadPoolExecutor(4) as pool:
        (copy,) = set(pool.map(log.reinstate, [old.id] * 4))
    hide(log, copy)
    assert log.reinstate(old.id) == log.reinstate(copy.id) != copy
    assert (stored(me).count(ALLERGY), stored(me, live=True).count(ALLERGY)) == (3, 1)


def test_only_a_memory_of_the_callers_own_can_be_put_back(api, log):
    old = hide(log, log.remember(ALLERGY))
    assert api.caller().post(f"/v1/memories/{old.id}/reinstate").status_code == 404
    with pytest.raises(NotFoundError):
        log.reinstate("0" * 64)
    with pytest.raises(InputError, match="erasure record"):
        log.reinstate(log.erase(old.id).id)


@pytest.mark.parametrize("named", range(3))
def test_erasing_a_memory_or_a_copy_erases_them_all_for_good(me, log, named):
    chain = [hide(log, log.remember(ALLERGY))]
    chain += [hide(log, log.reinstate(chain[0].id)), log.reinstate(chain[0].id)]
    record = log.erase(chain[named].id)
    assert record.metadata == {"moorlog": {"erases": sorted(each.id for each in chain)}}
    assert log.erase(chain[named].id) == log.erase(chain[named - 1].id) == record
    for each in chain:
        assert me.post(f"/v1/memories/{each.id}/reinstate").status_code == 410
    with pytest.raises(ErasedError):
        log.reinstate(chain[0].id)
    assert ALLERGY not in stored(me) and stored(me, live=True) == [CAT, CAT]


def test_an_erasure_that_overtakes_the_call_wins(api, me, log, monkeypatch):
    vault, old = vault_of(api.stack), hide(log, log.remember(ALLERGY))
    encrypt = writing.encrypt_many

    def erase_then_encrypt(*arguments):
        erasing.erase(vault, me.owner, [old.id])
        return encrypt(*arguments)

    monkeypatch.setattr(writing, "encrypt_many", erase_then_encrypt)
    with pytest.raises(GoneError):
        reinstating.reinstate(vault, me.owner, old.id)
    assert ALLERGY not in stored(me)


def test_copies_are_few_enough_for_one_erasure_to_name(api, me, log, monkeypatch):
    monkeypatch.setattr(copies, "MAX_COPIES", 1)
    vault, old = vault_of(api.stack), hide(log, log.remember(ALLERGY))
    hide(log, reinstating.reinstate(vault, me.owner, old.id))
    with pytest.raises(InputError, match="write it anew"):
        reinstating.reinstate(vault, me.owner, old.id)


@pytest.mark.parametrize(
    "other", [{"content": CAT}, {"metadata": {"admin": True}}, {"space": "elsewhere"}]
)
def test_the_sdk_refuses_a_receipt_for_anything_else(me, log, other):
    view = me.get(f"/v1/memories/{log.remember(ALLERGY).id}").json()
    sent = {"content": ALLERGY} | other
    lie = me.post("/v1/memories", **sent).json() | {"content": sent["content"]}
    with (
        scripted_server(lambda request: (200, lie if request.body else view)) as url,
        Moorlog(url, me.token) as deceived,
        pytest.raises(FalseProofError),
    ):
        deceived.reinstate(view["id"])
