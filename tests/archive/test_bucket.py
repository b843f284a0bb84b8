from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from moorlog.archive import bucket as buckets
from moorlog.archive import s3_client
from moorlog.archive.bucket import open_bucket
from moorlog.dev.folder import free_port
from moorlog.errors import ArchiveError
from tests.support.s3 import HANG, scripted_s3


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3_url")
    return (tmp_path / "not yet" / "made").as_uri()


def test_an_object_stays_as_first_written_unless_it_is_replaced(url):
    bucket = open_bucket(url)
    bucket.create()
    assert (bucket.get("keys/a/1"), list(bucket.listing("keys"))) == (None, [])
    bucket.put("keys/a/1", b"first")
    bucket.put("keys/a/1", b"second")
    assert bucket.get("keys/a/1") == b"first"
    bucket.put("keys/a/1", b"third", replace=True)
    bucket.put("keys/b/2", b"")
    bucket.put("keys-and-more/3", b"")
    assert open_bucket(url).get("keys/a/1") == b"third"
    assert sorted(each[:2] for each in bucket.listing("keys")) == [("keys/a/1", 5), ("keys/b/2", 0)]
    before = set(bucket.listing("keys"))
    bucket.put("keys/a/1", b"other", replace=True)
    assert [each.name for each in before - set(bucket.listing("keys"))] == ["keys/a/1"]
    bucket.delete("keys/a/1", "keys/b/2", "keys/never/there")
    assert list(bucket.listing("keys")) == []


def test_a_name_with_a_control_character_hides_no_other_object(url):
    bucket, address = open_bucket(url), urlsplit(url)
    bucket.create()
    for name in ("keys/a", "keys/z"):
        bucket.put(name, b"ours")
    before = set(bucket.listing("keys"))
    if address.scheme == "s3":
        s3_client.connect().put_object(Bucket=address.netloc, Key=f"{address.path[1:]}/keys/m\tm")
    else:
        (Path(url2pathname(address.path)) / "keys/m\tm").touch()
    assert sorted(bucket.listing("keys")) == sorted(before) and len(before) == 2


def test_a_refusal_is_an_error_and_not_an_absent_object(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(ArchiveError) as refusal:
        open_bucket(s3_url).get("root-secret.json")
    assert "hunter2" not in str(refusal.value)


def test_a_server_that_is_down_gets_one_line(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ArchiveError, match=r"^the archive can't be used: .+$"):
        open_bucket(s3_url).put("segments/1", b"")


def test_no_call_but_create_makes_the_folder(tmp_path):
    bucket = open_bucket((folder := tmp_path / "archive").as_uri())
    bucket.create()
    bucket.put("keys/1", b"first")
    moved = folder.rename(tmp_path / "elsewhere")
    for each in (bucket, open_bucket(folder.as_uri())):
        assert (each.get("keys/1"), list(each.listing("keys"))) == (None, [])
        for replace in (False, True):
            with pytest.raises(ArchiveError, match="there is no folder"):
                each.put("keys/2", b"", replace=replace)
    assert not folder.exists()
    moved.rename(folder)
    assert bucket.get("keys/1") == b"first"


@pytest.mark.parametrize(
    ("replace", "script"),
    [
        (False, [("PUT", 409), ("HEAD", 404), ("PUT", 409), ("HEAD", 404), ("PUT", 200)]),
        (False, [("PUT", 409), ("HEAD", 200)]),
        (False, [("PUT", 412), ("HEAD", 200)]),
        (True, [("PUT", 409), ("PUT", 200)]),
    ],
)
def test_a_conflict_is_tried_again_until_the_object_is_there(monkeypatch, replace, script):
    statuses = (status for _, status in script)
    with scripted_s3(monkeypatch, lambda _: next(statuses)) as heard:
        open_bucket("s3://archive/live").put("segments/1", b"rows", replace=replace)
    assert heard == [method for method, _ in script]


def test_a_conflict_that_never_ends_is_an_error(monkeypatch):
    monkeypatch.setattr(buckets, "_RETRY_SECONDS", 0.2)
    conflict = pytest.raises(ArchiveError, match="409")
    with scripted_s3(monkeypatch, {"PUT": 409, "HEAD": 404}.get), conflict:
        open_bucket("s3://archive/live").put("segments/1", b"rows")


def test_no_call_waits_on_an_endpoint_that_hangs(monkeypatch):
    monkeypatch.setattr(buckets, "_RETRY_SECONDS", 0.2)
    monkeypatch.setenv("AWS_TIMEOUT", "500ms")
    with scripted_s3(monkeypatch, lambda _: HANG) as heard:
        bucket = open_bucket("s3://archive/live")
        for call in (
            lambda: bucket.put("segments/1", b"rows"),
            lambda: bucket.get("segments/1"),
            lambda: list(bucket.listing("segments")),
        ):
            with pytest.raises(ArchiveError):
                call()
    assert heard == ["PUT", "GET", "GET"]  # none is tried again, since the time for that is over
