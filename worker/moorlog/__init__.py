"""Memory for AI agents that can be proved.

The SDK's names load on first use, so that the commands and the worker don't pay for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moorlog.chain.errors import ChainError
    from moorlog.client.asynchronous import AsyncMoorlog
    from moorlog.client.errors import (
        ApiError,
        AuthenticationError,
        CannotEraseError,
        ConflictError,
        ErasedError,
        NotFoundError,
        QuotaExceededError,
        RateLimitedError,
        StalledError,
        SuspendedError,
    )
    from moorlog.client.synchronous import Moorlog
    from moorlog.client.verifier import Verifier, read_user_commit
    from moorlog.errors import InputError, MoorlogError
    from moorlog.proof.bundle import (
        Bundle,
        FalseProofError,
        PendingError,
        UnknownError,
        VerificationError,
    )

__all__ = [
    "ApiError",
    "AsyncMoorlog",
    "AuthenticationError",
    "Bundle",
    "CannotEraseError",
    "ChainError",
    "ConflictError",
    "ErasedError",
    "FalseProofError",
    "InputError",
    "Moorlog",
    "MoorlogError",
    "NotFoundError",
    "PendingError",
    "QuotaExceededError",
    "RateLimitedError",
    "StalledError",
    "SuspendedError",
    "UnknownError",
    "VerificationError",
    "Verifier",
    "read_user_commit",
]

# Where those are looked for, the lightest first.
_MODULES = (
    "errors",
    "client.errors",
    "proof.bundle",
    "chain.errors",
    "client.verifier",
    "client.synchronous",
    "client.asynchronous",
)

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'moorlog' has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
