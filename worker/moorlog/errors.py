"""The errors that Moorlog raises on purpose. Their messages are for people, and hold no secret."""


class MoorlogError(Exception):
    """A failure or a finding. Commands print it as one line and exit 1."""


class InputError(MoorlogError):
    """Wrong usage, settings or input. Nothing was stored. Commands exit 2."""


class UnavailableError(MoorlogError):
    """A part that this one call needs is not there. The API answers 503."""

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NoLogError(InputError):
    def __init__(self, owner: object) -> None:
        super().__init__(f"there is no log for owner {owner}")


class DamageError(MoorlogError):
    """Something stored is no longer what was written."""

    def __init__(self, message: str, leaf_index: int | None = None) -> None:
        super().__init__(message)
        self.leaf_index = leaf_index


class ArchiveError(MoorlogError):
    """The archive can't be read or written."""


class GoneError(MoorlogError):
    """The memory was erased. The API answers 410."""

    def __init__(self, record_id: object) -> None:
        super().__init__(f"the memory was erased, by the record {record_id}")
