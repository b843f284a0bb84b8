from urllib.parse import urlsplit

import pytest
from botocore.session import Session

from moorlog.archive.bucket import open_bucket
from moorlog.archive.lifecycle import harm_of
from moorlog.errors import ArchiveError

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
    assert harm_of(rule, "live/") == ("expire segments" if expires else None)


@pytest.mark.parametrize("readable", ["STANDARD_IA", "INTELLIGENT_TIERING", "GLACIER_IR"])
@pytest.mark.parametrize("cold", ["GLACIER", "DEEP_ARCHIVE", "A_PROVIDERS_OWN"])
def test_a_move_to_a_class_that_cannot_be_read_at_once_is_harmful(readable, cold):
    def moving(*classes, key="Transitions", prefix=""):
        steps = [{"Days": 30, "StorageClass": each} for each in classes]
        return harm_of({"Status": "Enabled", "Filter": {"Prefix": prefix}, key: steps}, "live/")

    assert moving(readable, cold).startswith(f"move segments to {cold},")
    assert moving(readable) is None
    assert moving(cold, prefix="logs/") is None
    assert moving(cold, key="NoncurrentVersionTransitions") is None


def test_the_rules_of_a_real_bucket_are_read(s3_url, monkeypatch):
    bucket, address = open_bucket(s3_url), urlsplit(s3_url)
    assert bucket.harmful_rules() == {}
    rules = [
        IN_A_MONTH | {"ID": "tidy", "Filter": {"Prefix": f"{address.path[1:]}/"}},
        IN_A_MONTH | {"ID": "elsewhere", "Filter": {"Prefix": "scratch/"}},
    ]
    Session().create_client("s3", region_name="us-east-1").put_bucket_lifecycle_configuration(
        Bucket=address.netloc, LifecycleConfiguration={"Rules": rules}
    )
    assert bucket.harmful_rules() == {"tidy": "expire segments"}

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the secret")
    with pytest.raises(ArchiveError, match="can't be read"):
        bucket.harmful_rules()
