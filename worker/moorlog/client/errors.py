"""How a call to the API fails."""

from moorlog.errors import InputError, MoorlogError
from moorlog.proof.bundle import PendingError


class ApiError(MoorlogError):
    """The server refused, failed, or gave no usable answer. `status` is None if it gave none."""

    # On an error from `remember`: pass this to it again, and no duplicate can come of that.
    idempotency_key: str | None = None

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class RefusedInputError(ApiError, InputError):
    """The server found the request wrong or too large."""


class AuthenticationError(ApiError):
    """The credential is wrong, expired, revoked or signed out, or sign-up is closed."""


class SuspendedError(AuthenticationError):
    """The operator has suspended the owner."""


class CannotEraseError(AuthenticationError):
    """The API key was made without the right to erase."""


class QuotaExceededError(ApiError):
    """The write would take the log past its quota. Nothing was stored, and reading still works."""


class NotFoundError(ApiError):
    """The caller's log holds no such memory."""


class ErasedError(NotFoundError):
    """The memory was erased."""


class ConflictError(ApiError):
    """The idempotency key was used for another memory, or the operator has to act first."""


class RateLimitedError(ApiError):
    """The rate limit outlasted the retries."""


class StalledError(PendingError):
    """The server says that it has stopped anchoring the log, so waiting is no use."""


BY_CODE: dict[str, type[ApiError]] = {
    "cannot_erase": CannotEraseError,
    "over_quota": QuotaExceededError,
    "suspended": SuspendedError,
}
BY_STATUS: dict[int, type[ApiError]] = {
    400: RefusedInputError,
    401: AuthenticationError,
    403: AuthenticationError,
    404: NotFoundError,
    409: ConflictError,
    410: ErasedError,
    413: RefusedInputError,
    429: RateLimitedError,
}
