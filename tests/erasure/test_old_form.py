"""Memories as release 0.1 encrypted them, beside a live service. tests/released has real ones."""

from itertools import count

import pytest

from moorlog.archive.bucket import _Folder
from moorlog.memory.erasing import OldFormError
from tests.support.erasure import confide, confide_as_0_1, erase, erase_all, erased_ids, renew
from tests.support.examiner import examine
from tests.support.logs import anchor, export, new_owner, prove, query, verify
from tests.support.recovery import audit, back_up, lose_database, mend, named, restore


def test_reencrypting_can_be_cut_short_anywhere_and_changes_no_id_or_proof(stack, monkeypatch):
    owner = new_owner()
    old = [confide_as_0_1(stack, owner), confide_as_0_1(stack, owner)]
    anchor(stack)
    new, saved = confide(stack, owner), prove(stack, owner, 0)
    old.append(confide_as_0_1(stack, owner))
    anchor(stack)
    backup, before = back_up(stack), export(stack, owner)

    for fatal_step in count():
        for refused in (lambda: erase(stack, owner, old[1]), lambda: erase_all(stack, owner)):
            with pytest.raises(OldFormError, match=r"nothing was erased.*moorlog reencrypt"):
                refused()
        with monkeypatch.context() as patch:
            steps = count()
            for name in ("put", "delete"):
                patch.setattr(
                    _Folder, name, _dying_after(getattr(_Folder, name), steps, fatal_step)
                )
            try:
                assert renew(stack).problems == []
                break
            except KeyboardInterrupt:
                assert audit(stack).findings == [] and export(stack, owner) == before
    assert (
        fatal_step >= 3
        and export(stack, owner) == before
        and prove(stack, owner, 0).proof == saved.proof
    )
    assert query(stack, "SELECT DISTINCT CAST(metadata AS text) FROM memories") == [("{}",)]

    erase(stack, owner, old[1], new)
    anchor(stack)
    assert not examine(stack).finds(owner, old[1]) and audit(stack).findings == []
    lose_database(stack, backup)
    mend(stack)
    assert erased_ids(stack, owner) == {old[1].id, new.id} and not examine(stack).finds(
        owner, old[1]
    )
    assert verify(stack, saved) and examine(stack).finds(owner, old[0]) == {"its key"}


def _dying_after(function, steps, fatal_step):
    def call(*arguments, **options):
        function(*arguments, **options)
        if next(steps) == fatal_step:
            raise KeyboardInterrupt

    return call


def test_a_new_memory_in_an_old_log_is_erased_at_once(stack):
    confide_as_0_1(stack, owner := new_owner())
    erase(stack, owner, new := confide(stack, owner))
    anchor(stack)
    assert not examine(stack).finds(owner, new) and audit(stack).findings == []


def test_a_restore_that_must_erase_an_old_memory_says_what_is_left_to_run(stack):
    old = confide_as_0_1(stack, owner := new_owner())
    anchor(stack)
    lose_database(stack)
    erase_all(stack, owner)  # the new database knows nothing of the log
    restored, _ = restore(stack)
    assert named(restored.audit) == {("unerased", str(owner), 0)}
    assert "moorlog reencrypt" in restored.audit.findings[0].detail
    assert renew(stack).problems == []
    anchor(stack)
    assert erased_ids(stack, owner) == {old.id} and not examine(stack).finds(owner, old)
    assert audit(stack).findings == []


def test_plain_metadata_is_what_the_setting_names_and_follows_it(stack):
    def plain():
        return [
            each for (each,) in query(stack, "SELECT metadata FROM memories ORDER BY leaf_index")
        ]

    first = confide(stack, owner := new_owner(), metadata={"source": "chat", "n": 1.5})
    stack.env["MOORLOG_PLAIN_METADATA"] = "source, absent"
    second = confide(stack, owner, metadata={"source": "mail"})
    assert plain() == [{}, {"source": "mail"}]
    anchor(stack)
    assert audit(stack, plain_metadata="").ok
    stack.env["MOORLOG_PLAIN_METADATA"] = "*"
    assert renew(stack).memories == 2 and plain() == [first.metadata, second.metadata]
    lose_database(stack)
    mend(stack)
    assert plain() == [first.metadata, second.metadata]
    del stack.env["MOORLOG_PLAIN_METADATA"]
    assert "Rewrote 2 memories" in stack.run("reencrypt").stdout and plain() == [{}, {}]
