from urllib.parse import urlsplit

import pytest
from botocore.session import Session

from moorlog.archive.bucket import ArchiveError, open_bucket
from moorlog.archive.lifecycle import _expires

IN_A_MONTH = {"Status": "Enabled", "Expiration": {"Days": 30}}


@pytest.mark.parametrize(
    ("rule", "expires"),
    [
        (IN_A_MONTH | {"Filter": {}}, True),
        (IN_A_MONTH | {"Prefix": "li"}, True),
        (IN_A_MONTH | {"Filter": {"And": {"Prefix": "live/segments/2026"}}}, True),
        (IN_A_MONTH | {"Filter": {"Prefix": "live/logs/"}}, False),
        (IN_A_MONTH | {"Filter": {"Tag": {"Key": "kind", "Value": "scratch"}}}, False),
        (IN_A_MONTH | {"Status": "Disabled"}, False),
        (IN_A_MONTH | {"Expiration": {"ExpiredObjectDeleteMarker": True}}, False),
    ],
)
def test_which_rules_would_expire_the_archive(rule, expires):
    assert _expires(rule, "live/") is expires


def test_the_rules_of_a_real_bucket_are_read(s3_url, monkeypatch):
    bucket, address = open_bucket(s3_url), urlsplit(s3_url)
    assert bucket.expiry_rules() == []
    rules = [
        IN_A_MONTH | {"ID": "tidy", "Filter": {"Prefix": f"{address.path[1:]}/"}},
        IN_A_MONTH | {"ID": "elsewhere", "Filter": {"Prefix": "scratch/"}},
    ]
    Session().create_client("s3", region_name="us-east-1").put_bucket_lifecycle_configuration(
        Bucket=address.netloc, LifecycleConfiguration={"Rules": rules}
    )
    assert bucket.expiry_rules() == ["tidy"]

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the secret")
    with pytest.raises(ArchiveError, match="can't be read"):
        bucket.expiry_rules()
