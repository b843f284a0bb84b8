"""An S3 bucket's lifecycle rules. obstore has no call for them."""

import os
from collections.abc import Mapping
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session
from obstore.store import S3Store

from moorlog.archive.bucket import ArchiveError


def expiry_rules(store: S3Store) -> list[str]:
    try:
        client = Session().create_client(
            "s3",
            region_name=os.environ.get("AWS_REGION"),
            endpoint_url=os.environ.get("AWS_ENDPOINT"),  # botocore knows only AWS_ENDPOINT_URL
            config=Config(connect_timeout=10, read_timeout=10, retries={"max_attempts": 2}),
        )
        rules = client.get_bucket_lifecycle_configuration(Bucket=store.config["bucket"])
    except ClientError as error:
        if (code := error.response["Error"].get("Code")) == "NoSuchLifecycleConfiguration":
            return []
        raise ArchiveError(f"the bucket's lifecycle rules can't be read: {code}") from None
    except BotoCoreError as error:
        reason = type(error).__name__
        raise ArchiveError(f"the bucket's lifecycle rules can't be read: {reason}") from None
    root = f"{store.prefix}/" if store.prefix else ""
    return [rule.get("ID", "unnamed") for rule in rules.get("Rules", []) if _expires(rule, root)]


def _expires(rule: Mapping[str, Any], root: str) -> bool:
    selection = rule.get("Filter", rule)
    selection = selection.get("And", selection)
    prefix = selection.get("Prefix", "")
    return (
        rule["Status"] == "Enabled"
        and not rule.get("Expiration", {}).keys().isdisjoint(("Days", "Date"))
        and not (selection.get("Tag") or selection.get("Tags"))  # the archive's objects have none
        and any(
            folder.startswith(prefix) or prefix.startswith(folder)
            for folder in (f"{root}segments/", f"{root}keys/", f"{root}root-secret.json")
        )
    )
