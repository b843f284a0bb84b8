"""An S3 bucket's lifecycle rules. obstore has no call for them."""

from collections.abc import Mapping
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from obstore.store import S3Store

from moorlog.archive import s3_client
from moorlog.archive.formats import CLAIM_NAME, ERASURE_KEY_NAME, SECRET_NAME, VOUCHED_NAME
from moorlog.archive.objects import FOLDERS
from moorlog.errors import ArchiveError

# Any other class is taken to need a restore request before a read, as GLACIER and DEEP_ARCHIVE do.
# Intelligent-Tiering does so only for objects unread for 90 days. Daily audits read each in 30.
_READABLE_AT_ONCE = {"STANDARD", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR"}


def harmful_rules(store: S3Store) -> dict[str, str]:
    try:
        client = s3_client.connect()
        rules = client.get_bucket_lifecycle_configuration(Bucket=store.config["bucket"])
    except ClientError as error:
        if (code := error.response["Error"].get("Code")) == "NoSuchLifecycleConfiguration":
            return {}
        raise ArchiveError(f"the bucket's lifecycle rules can't be read: {code}") from None
    except BotoCoreError as error:
        reason = type(error).__name__
        raise ArchiveError(f"the bucket's lifecycle rules can't be read: {reason}") from None
    root = s3_client.root_of(store)
    return {
        rule.get("ID", f"number {number}"): harm
        for number, rule in enumerate(rules.get("Rules", []), 1)
        if (harm := harm_of(rule, root))
    }


def harm_of(rule: Mapping[str, Any], root: str) -> str | None:
    """What a rule would do to the archive under the prefix `root`, if that is any harm."""
    if not _applies(rule, root):
        return None
    if rule.get("Expiration", {}).keys() & {"Days", "Date"}:
        return "expire segments"
    classes = {each["StorageClass"] for each in rule.get("Transitions", [])}
    if cold := " and ".join(sorted(classes - _READABLE_AT_ONCE)):
        return f"move segments to {cold}, where no audit or restore can read them"
    return None


def _applies(rule: Mapping[str, Any], root: str) -> bool:
    selection = rule.get("Filter", rule)
    selection = selection.get("And", selection)
    prefix = selection.get("Prefix", "")
    folders = (f"{each}/" for each in FOLDERS)
    files = SECRET_NAME, CLAIM_NAME, ERASURE_KEY_NAME, VOUCHED_NAME
    ours = (root + each for each in (*folders, *files))
    return (
        rule["Status"] == "Enabled"
        and not (selection.get("Tag") or selection.get("Tags"))  # the archive's objects have none
        and any(each.startswith(prefix) or prefix.startswith(each) for each in ours)
    )
