import pytest

from moorlog.archive.bucket import ArchiveError, open_bucket
from moorlog.dev.folder import free_port


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3_url")
    return (tmp_path / "not yet" / "made").as_uri()


def test_an_object_stays_as_first_written_unless_it_is_replaced(url):
    bucket = open_bucket(url)
    assert (bucket.get("keys/a/1"), list(bucket.names("keys"))) == (None, [])
    bucket.put("keys/a/1", b"first")
    bucket.put("keys/a/1", b"second")
    assert bucket.get("keys/a/1") == b"first"
    bucket.put("keys/a/1", b"third", replace=True)
    bucket.put("keys/b/2", b"")
    bucket.put("keys-and-more/3", b"")
    assert open_bucket(url).get("keys/a/1") == b"third"
    assert sorted(bucket.names("keys")) == ["keys/a/1", "keys/b/2"]


def test_a_refusal_is_an_error_and_not_an_absent_object(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(ArchiveError) as refusal:
        open_bucket(s3_url).get("root-secret.json")
    assert "hunter2" not in str(refusal.value)


def test_a_server_that_is_down_gets_one_line(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ArchiveError, match=r"^the archive can't be used: .+$"):
        open_bucket(s3_url).put("segments/1", b"")
