"""Turning a failure into a status and one line, which never quotes what the caller sent."""

import psycopg
import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from moorlog.agent.answers import LlmError
from moorlog.api.wire import Failure, answer
from moorlog.auth.rates import RateLimitError
from moorlog.auth.sessions import SignUpClosedError
from moorlog.errors import DamageError, GoneError, InputError, MoorlogError, UnavailableError
from moorlog.memory.erasing import NoSuchMemoryError, OldFormError
from moorlog.memory.grants import (
    CannotEraseError,
    CredentialError,
    QuotaError,
    SuspendedError,
    TenantFullError,
)
from moorlog.memory.writing import KeyReusedError
from moorlog.store.database import describe_failure

log = structlog.get_logger()

_POSTGRES = (exc.DBAPIError, exc.TimeoutError, psycopg.Error)
EXPECTED = (HTTPException, RequestValidationError, ClientDisconnect, MoorlogError, *_POSTGRES)
_CODES: dict[type[Exception], str] = {
    CannotEraseError: "cannot_erase",
    DamageError: "damaged",
    OldFormError: "needs_reencryption",
    SuspendedError: "suspended",
    QuotaError: "over_quota",
    TenantFullError: "over_quota",
}


def explain_in(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, _explain)


async def _explain(_: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    code = error.code if isinstance(error, LlmError) else _CODES.get(type(error))
    leaf_index = error.leaf_index if isinstance(error, DamageError) else None
    response = answer(Failure(refusal.detail, code, leaf_index), refusal.status_code)
    response.headers.update(refusal.headers or {})
    return response


def as_refusal(error: Exception) -> HTTPException:
    match error:
        case HTTPException():
            return error
        case RequestValidationError():
            problems = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
            return HTTPException(400, "; ".join(problems))
        case CredentialError():
            return HTTPException(401, str(error), {"WWW-Authenticate": "Bearer"})
        case SuspendedError() | SignUpClosedError() | QuotaError() | TenantFullError():
            return HTTPException(403, str(error))
        case CannotEraseError():
            return HTTPException(403, str(error))
        case NoSuchMemoryError():
            return HTTPException(404, str(error))
        case GoneError():
            return HTTPException(410, str(error))
        case RateLimitError():
            return HTTPException(429, str(error), {"Retry-After": str(error.retry_after)})
        case KeyReusedError() | OldFormError():
            return HTTPException(409, str(error))
        case InputError():
            return HTTPException(400, str(error))
        case ClientDisconnect():
            return HTTPException(400, "the body was cut short")
        case LlmError():
            log.warning("llm_failed", reason=str(error))
            return HTTPException(503 if isinstance(error, UnavailableError) else 424, str(error))
        case UnavailableError():
            pause = {"Retry-After": str(error.retry_after)} if error.retry_after else None
            return HTTPException(503, str(error), pause)
        case MoorlogError():
            log.error("request_failed", reason=str(error))
            return HTTPException(500, str(error))
    if isinstance(error, _POSTGRES):
        log.error("postgres_failed", reason=describe_failure(error))
        return HTTPException(503, "the database is unavailable", {"Retry-After": "1"})
    return HTTPException(500, "the server failed; its log says why")  # uvicorn logs the traceback
