"""Two deployments with one master key, and one archive."""

import shutil

import pytest

from moorlog.anchoring.sweep import sweep
from moorlog.archive import ownership
from moorlog.cli.init import initialise
from moorlog.dev.keys import Keys
from moorlog.errors import ArchiveError
from moorlog.ops.doctor import check_up
from moorlog.settings import Settings
from tests.support.archives import failing_write, names, passed_over
from tests.support.deployment import LAMPORTS, Deployment
from tests.support.erasure import roll_out_a_new_master_key, rotate
from tests.support.logs import anchor, context_of, new_owner, query, vault_of, write
from tests.support.recovery import (
    assert_all_verify,
    audit,
    flip_file,
    lose_database,
    mend,
    objects,
    restore,
)


@pytest.fixture
def second(services, template, tmp_path_factory):
    with Deployment(services, template, tmp_path_factory.mktemp("second")) as second:
        yield second


def make_it_an_archive_of_0_1(stack):
    (stack.archive / ownership.NAME).unlink()


def move_in(second, first):
    """What `init` let a second deployment do in release 0.1."""
    make_it_an_archive_of_0_1(first)
    second.env |= {name: first.env[name] for name in ("MOORLOG_ARCHIVE_URL", "MOORLOG_MASTER_KEY")}
    query(second, "DELETE FROM root_secret")
    vault_of(second)


@pytest.mark.parametrize("is_written", [False, True])
@pytest.mark.parametrize("is_of_0_1", [False, True])
def test_a_second_init_is_refused_and_the_first_may_run_again(
    stack, tmp_path, is_written, is_of_0_1
):
    receipts = write(stack, owner := new_owner(), int(is_written))
    anchor(stack)
    if is_of_0_1:
        make_it_an_archive_of_0_1(stack)
    before = {path: path.read_bytes() for path in objects(stack, "")}

    other, database = Keys(tmp_path / "keys"), f"{stack.database}_second"
    stack.rpc.fund([other.admin.pubkey()], LAMPORTS)
    with stack.postgres.connect() as postgres:
        postgres.execute(f"CREATE DATABASE {database} TEMPLATE migrated")
    env = stack.env | other.env | {"MOORLOG_DATABASE_URL": stack.postgres.url(database)}
    env["MOORLOG_MASTER_KEY"] = stack.env["MOORLOG_MASTER_KEY"]
    with pytest.raises(ArchiveError, match=r"another (deployment|database)"):
        initialise(Settings.of(env))
    assert {path: path.read_bytes() for path in objects(stack, "")} == before
    assert stack.rpc("getBalance", other.admin.pubkey())["value"] == LAMPORTS
    initialise(Settings.of(env | {"MOORLOG_ARCHIVE_URL": (tmp_path / "its own").as_uri()}))

    initialise(stack.settings)
    lose_database(stack)
    initialise(stack.settings)  # not needed before a restore, but harmless
    mend(stack)
    assert_all_verify(stack, owner, receipts)


def test_an_init_that_was_cut_off_is_finished_by_the_next(stack):
    for step in range(3):
        shutil.rmtree(stack.archive)
        lose_database(stack)
        with failing_write(step, happens=True), pytest.raises(ArchiveError):
            initialise(stack.settings)
        initialise(stack.settings)
        assert audit(stack).ok


def test_a_damaged_claim_stops_nothing_and_is_written_again(stack):
    claim = stack.archive / ownership.NAME
    whole = claim.read_bytes()
    for mend_it in (mend, lambda stack: initialise(stack.settings)):
        flip_file(claim, whole.index(str(stack.program.registry).encode()))
        write(stack, new_owner())
        anchor(stack)
        mend_it(stack)
        assert claim.read_bytes() == whole


def test_from_an_archive_that_was_shared_each_gets_back_its_own(stack, second):
    owner = new_owner()  # who has a log in both
    ours = write(stack, owner, 2, "ours")
    anchor(stack)
    our_names = set(names(stack))
    move_in(second, stack)
    theirs = write(second, owner, 3, "theirs")
    anchor(second)
    their_names = set(names(stack)) - our_names

    assert passed_over(report := audit(stack)) == their_names and report.ok
    for each, receipts, foreign in [(stack, ours, their_names), (second, theirs, our_names)]:
        lose_database(each)
        restored, moves = restore(each)
        assert restored.audit.ok and not moves and foreign <= passed_over(restored.audit)
        assert_all_verify(each, owner, receipts)
        assert query(each, "SELECT count(*) FROM data_keys") == [(1,)]

    # Once the first has claimed it, the second must move out, which a restore does.
    with pytest.raises(ownership.TakenError):
        initialise(second.settings)
    initialise(stack.settings)
    theirs += write(second, owner, 1, "later")
    with context_of(second) as context:
        sweep(context)
    assert query(second, "SELECT name FROM alarms") == [("archive_unavailable",)]
    *_, doctor = check_up(second.env, ["archive"])
    assert doctor.verdict == "failed" and "another deployment" in doctor.detail
    second.env["MOORLOG_ARCHIVE_URL"] = (second.folder / "its own").as_uri()
    mend(second)
    anchor(second)
    lose_database(second)
    mend(second)
    assert_all_verify(second, owner, theirs)


def test_objects_that_are_sealed_to_another_key_are_named_and_left_as_they_are(stack, second):
    receipts = write(stack, owner := new_owner())
    anchor(stack)
    write(second, new_owner())
    anchor(second)
    for folder in ("segments", "keys"):
        shutil.copytree(second.archive / folder, stack.archive / folder, dirs_exist_ok=True)

    lose_database(stack)
    restored, _ = restore(stack, set_aside=True)
    assert restored.audit.ok and passed_over(restored.audit) == set(names(second))
    assert_all_verify(stack, owner, receipts)
    roll_out_a_new_master_key(stack)
    assert rotate(stack).problems == []
    for name in names(second):
        assert (stack.archive / name).read_bytes() == (second.archive / name).read_bytes()


def test_a_database_that_init_never_saw_writes_nothing_to_anothers_archive(stack, second):
    lose_database(second)
    second.env |= {name: stack.env[name] for name in ("MOORLOG_ARCHIVE_URL", "MOORLOG_MASTER_KEY")}
    before = names(stack)
    write(second, new_owner())
    with context_of(second) as context:
        sweep(context)
    assert names(stack) == before
    assert "belongs to another deployment" in query(second, "SELECT detail FROM alarms")[0].detail
