"""Keys, spaces, times and conditions, in lists and in recall."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from moorlog.crypto.hashes import user_id_of
from moorlog.memory import writing
from moorlog.proof.leaf import draft
from moorlog.protocol.fields import Place
from moorlog.store import places
from moorlog.store.database import run
from moorlog.store.planning import prefer_indexes
from tests.support.logs import vault_of


def put(caller, content, **fields):
    response = caller.post("/v1/memories", content=content, **fields)
    assert response.status_code == 201, response.text
    return response.json()


def listed(caller, field="content", **filters):
    """In small pages, so that every test follows cursors."""
    found, cursor = [], ""
    while cursor is not None:
        page = caller.get("/v1/memories", cursor=cursor, limit=2, **filters).json()
        found, cursor = found + [view[field] for view in page["memories"]], page["next"]
    return found


def test_the_fields_are_stored_in_moorlogs_own_member(me):
    fields = {"space": "s", "key": "k", "occurredAt": "2026-01-01T01:00:00.5+01:00"}
    receipt = put(me, "a", metadata={"n": 1}, **fields)
    own = {"space": "s", "key": "k", "at": "2026-01-01T00:00:00.500000Z"}
    assert [receipt["metadata"]] == listed(me, "metadata") == [{"n": 1, "moorlog": own}]


def test_concurrent_puts_leave_one_live_and_each_superseded_by_the_next(me):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: put(me, str(n), key="city"), range(16)))
    ids = listed(me, "id")
    assert listed(me, "supersededBy", key="city") == [*ids[1:], None]
    assert listed(me, "id", key="city", live=True) == ids[-1:]
    assert me.get(f"/v1/memories/{ids[0]}").json()["supersededBy"] == ids[1]
    assert len(me.recall("")) == 1


def test_a_key_belongs_to_one_space_of_one_log(api, me):
    put(me, "a", key='é"\\')
    in_space = put(me, "b", key='é"\\', space="s")
    put(me, "c", space="s")
    put(api.caller(), "theirs", key='é"\\')
    assert listed(me, live=True) == [*"abc"]
    assert listed(me, key='é"\\') == listed(me, space="") == me.recall("") == ["a"]
    assert listed(me, space="s", order="desc") == me.recall("", space="s") == [*"cb"]
    me.remember("d", supersedes=[in_space["id"]])
    assert listed(me, key='é"\\', space="s", live=True) == []
    assert (listed(me, live=False), listed(me, order="desc")) == (["b"], [*"dcba"])


def test_a_span_of_time_holds_its_start_but_not_its_end(me):
    for year in 2003, 2001, 2002:
        put(me, str(year), occurredAt=f"{year}-01-01T00:00:00Z")
    put(me, "now")
    span = {"since": "2001-01-01T01:00:00+01:00", "until": "2003-01-01T00:00:00Z"}
    assert listed(me, **span) == me.recall("", **span)[::-1] == ["2001", "2002"]
    assert listed(me, since="2004-01-01T00:00:00Z") == ["now"]


def test_each_operator(me):
    values = {"one": 1, "two": 2.5, "true": True, "text": "2", "list": [1, "a"], "null": None}
    for name, value in values.items():
        me.remember(name, n=value)
    me.remember("bare")
    for condition, wanted in [
        (1.0, "one"),
        ({"$eq": None}, "null"),
        ({"$ne": 1}, "two true text list null bare"),
        ({"$gt": 1}, "two"),
        ({"$gte": 1, "$lt": 2.5}, "one"),
        ({"$lte": "2"}, "text"),
        ({"$in": [True, [1, "a"]]}, "true list"),
        ({"$contains": "a"}, "list"),
        ({"$contains": True}, ""),
    ]:
        assert me.recall("", where={"n": condition})[::-1] == wanted.split(), condition


def test_a_filter_that_could_find_nothing_is_refused_and_not_quoted(me):
    for body in [
        {"where": {"n": {"$swordfish": 1}}},
        {"where": {"n": {"$gt": 1, "swordfish": 2}}},
        {"where": {"$or": []}},
        {"where": {"n": {"$gt": True}}},
        {"where": {"n": {"$in": "swordfish"}}},
        {"metadata": {"n": {"$gt": 1}}},
        {"since": "swordfish"},
        {"since": "2002-01-01T00:00:00Z", "until": "2001-01-01T00:00:00Z"},
        {"space": "swordfish\0"},
        {"asOf": 1},
    ]:
        refused = me.post("/v1/recall", query="", **body)
        assert refused.status_code == 400 and "swordfish" not in refused.text, body
    for query in {"key": ""}, {"order": "up"}, {"live": "perhaps"}, {"until": "2026-01-01"}:
        assert me.get("/v1/memories", **query).status_code == 400, query


@pytest.mark.parametrize("own", ["key", ["key"], None, {"key": 5, "space": {}, "at": "noon"}])
def test_what_0_1_stored_under_moorlog_opens_and_is_recalled(api, me, own):
    old = [(draft(each, {"moorlog": own}), bytes(16), None) for each in "ab"]
    logs = writing.encrypt_many(vault_of(api.stack), {me.owner: old})
    with api.stack.engine.begin() as db:
        writing.append_many(db, logs)
    put(me, "c", key="5")
    assert listed(me, live=True) == me.recall("", since="2020-01-01T00:00:00Z")[::-1] == [*"abc"]


def test_finding_a_key_reads_only_its_own_rows(api, me):
    batch = [{"content": "a", "key": str(n % 500)} for n in range(1_000)]
    first = me.post("/v1/memories/batch", memories=batch).json()["receipts"][7]
    user_id = user_id_of(me.owner)
    digest = vault_of(api.stack).labeller.digest(user_id, Place(key="7"))
    rows_read = (
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables "
        "WHERE relname = 'memories'"
    )
    with api.stack.engine.begin() as db:
        prefer_indexes(db)
        before = run(db, rows_read).scalar_one()
        assert places.indices_in(db, digest, range(1_000)[::-1], 1, is_of_key=True) == [507]
        assert places.superseders(db, user_id, [(7, first["id"], digest)], None)
        assert 0 < run(db, rows_read).scalar_one() - before < 10
