"""botocore, for what obstore can't do. It is slow to load, so import this only where needed."""

import os
from collections.abc import Iterator
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session
from obstore.store import S3Store

from moorlog.errors import ArchiveError


def connect() -> Any:
    return Session().create_client(
        "s3",
        region_name=os.environ.get("AWS_REGION"),
        endpoint_url=os.environ.get("AWS_ENDPOINT"),  # botocore knows only AWS_ENDPOINT_URL
        config=Config(connect_timeout=5, read_timeout=10, retries={"total_max_attempts": 2}),
    )


def root_of(store: S3Store) -> str:
    return f"{store.prefix}/" if store.prefix else ""


def list_plain_names(store: S3Store, folder: str, after: str) -> Iterator[tuple[str, int, str]]:
    """Each object's name, size and version, unless its name is one that obstore can't handle."""
    root = root_of(store)
    where = {"Prefix": f"{root}{folder}/", "StartAfter": root + after}
    try:
        lister = connect().get_paginator("list_objects_v2")
        pages = lister.paginate(Bucket=store.config["bucket"], **where)
        for each in (each for page in pages for each in page.get("Contents", [])):
            name = each["Key"].removeprefix(root)
            if name.isprintable() and {"", ".", ".."}.isdisjoint(name.split("/")):
                yield name, each["Size"], each["ETag"]
    except (BotoCoreError, ClientError) as error:
        raise ArchiveError(f"the archive can't be listed: {type(error).__name__}") from None
