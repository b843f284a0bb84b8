"""An archive that is not where it was. Only `init` and `restore` may start one."""

from uuid import uuid4

import pytest

from moorlog.anchoring.sweep import sweep
from moorlog.archive.bucket import open_bucket
from moorlog.auth import api_keys
from moorlog.cli.init import initialise
from moorlog.errors import ArchiveError
from moorlog.ops.doctor import check_up
from tests.support.erasure import rotate
from tests.support.logs import anchor, chain_tip, context_of, new_owner, query, vault_of, write
from tests.support.recovery import assert_all_verify, audit, lose_database, mend, restore


@pytest.fixture(params=["moved away", "empty mount point", "mistyped prefix"])
def lose_archive(request, stack):
    """Call it to lose the archive. That returns a test of whether its place is still untouched."""

    def lose():
        if request.param == "mistyped prefix":
            url = stack.env["MOORLOG_ARCHIVE_URL"] = request.getfixturevalue("s3_url")
            return lambda: not any(open_bucket(url).listing(""))
        stack.archive.rename(stack.folder / str(uuid4()))
        if request.param == "moved away":
            return lambda: not stack.archive.exists()
        stack.archive.mkdir()
        return lambda: not any(stack.archive.iterdir())

    return lose


def test_nothing_is_anchored_until_a_restore_has_written_it_anew(stack, lose_archive):
    owner, vault = new_owner(), vault_of(stack)
    receipts, api_key = write(stack, owner, 2), api_keys.create(vault, owner)
    anchor(stack)
    is_untouched = lose_archive()
    receipts += write(stack, owner, 1, "meanwhile")

    with context_of(stack) as context:
        sweep(context)
    assert query(stack, "SELECT name FROM alarms") == [("archive_unavailable",)]
    assert query(stack, "SELECT to_count FROM batches") == [(2,)]
    assert chain_tip(stack, owner, "confirmed").size == 2
    *_, doctor = check_up(stack.env, ["archive"])
    assert doctor.verdict == "failed" and "moorlog restore" in doctor.remedy
    for key in (True, False):
        assert {"root_secret", "segment"} <= audit(stack, key).finding_counts.keys()
    with pytest.raises(ArchiveError, match="the archive is missing"):
        rotate(stack)
    with pytest.raises(ArchiveError, match="the archive is missing"):
        initialise(stack.settings)
    assert is_untouched()

    restored, _ = restore(stack)
    assert restored.started_archive and restored.audit.ok
    assert query(stack, "SELECT name FROM alarms") == []
    anchor(stack)
    lose_database(stack)
    assert mend(stack) == []
    assert_all_verify(stack, owner, receipts)
    assert api_keys.owner_of(vault_of(stack), api_key.key) == owner


def test_an_empty_database_starts_no_archive_but_by_init(stack, lose_archive):
    is_untouched = lose_archive()
    lose_database(stack)
    for use in (vault_of, audit, restore):
        with pytest.raises(ArchiveError, match=r"has no root-secret\.json"):
            use(stack)
    assert not audit(stack, key=False).ok
    assert is_untouched() and query(stack, "SELECT FROM root_secret") == []

    initialise(stack.settings)
    write(stack, new_owner())
    anchor(stack)
    assert audit(stack).ok


def test_a_running_worker_waits_for_the_volume_and_then_goes_on(stack):
    owner = new_owner()
    with context_of(stack) as context:
        receipts = write(stack, owner)
        sweep(context)
        moved = stack.archive.rename(stack.folder / "unmounted")
        receipts += write(stack, owner, 1, "meanwhile")
        sweep(context)
        assert query(stack, "SELECT name FROM alarms") == [("archive_unavailable",)]
        moved.rename(stack.archive)
        sweep(context)
    assert query(stack, "SELECT name FROM alarms") == []
    anchor(stack)
    assert_all_verify(stack, owner, receipts)


def test_init_puts_no_new_secret_over_old_segments(stack):
    write(stack, new_owner())
    anchor(stack)
    (stack.archive / "root-secret.json").unlink()
    lose_database(stack)
    with pytest.raises(ArchiveError, match="holds segments"):
        initialise(stack.settings)
    assert not (stack.archive / "root-secret.json").exists()


def test_a_volume_that_goes_just_before_the_put_gets_nothing_anchored(stack, monkeypatch):
    def unmount_and_put(*arguments, **options):
        if not (stack.folder / "volume").exists():
            stack.archive.rename(stack.folder / "volume")
            stack.archive.mkdir()
        put(*arguments, **options)

    write(stack, new_owner())
    with context_of(stack) as context:
        put = context.bucket.put
        monkeypatch.setattr(context.bucket, "put", unmount_and_put)
        sweep(context)
    assert query(stack, "SELECT name FROM alarms") == [("archive_unavailable",)]
    assert query(stack, "SELECT FROM batches") == []
