from moorlog.memory import writing
from moorlog.memory.selecting import Selection, select
from moorlog.protocol.fields import NewMemory
from tests.support.logs import anchor, export, new_owner, vault_of
from tests.support.recovery import back_up, lose_database, mend


def test_two_branches_that_each_wrote_a_key_leave_one_live(stack):
    owner = new_owner()

    def put(city):
        memory = NewMemory(city, key="city").checked()
        writing.store(vault_of(stack), writing.Request(owner, [memory]))

    def live(key):
        return [it.content for it in select(vault_of(stack), owner, Selection(key=key), 9).views]

    put("Rome")
    backup = back_up(stack)
    put("Paris")
    anchor(stack)
    lose_database(stack, backup)
    put("Oslo")
    for _ in "from the stale backup", "from the archive alone":
        mend(stack)
        anchor(stack)
        log = export(stack, owner)
        assert [it.superseded_by for it in log] == [log[1].id, log[2].id, None]
        assert live("city") == live(None) == ["Oslo"]
        lose_database(stack)
