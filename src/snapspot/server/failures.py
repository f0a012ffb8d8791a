"""Turns every failure into JSON with the right status."""

import logging

from fastapi.exceptions import ValidationException
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from snapspot.errors import ClusterError, MediaError, TooLargeError, UnknownItemError, UsageError
from snapspot.results import UnconfirmedError

_log = logging.getLogger("uvicorn.error")
_CLIENT_FAULTS = {TooLargeError: 413, MediaError: 422, UnconfirmedError: 409, UsageError: 422, UnknownItemError: 404}


def as_http(error: Exception) -> HTTPException:
    """The server's own faults may name its paths and nodes, so those messages go to the log alone."""
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, ValidationException):
        first = error.errors()[0]
        if tuple(first["loc"]) == ("body",) and isinstance(first["input"], bytes):
            return HTTPException(415, "send the body with Content-Type: application/json")
        return HTTPException(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    if isinstance(error, ClientDisconnect):
        return HTTPException(400, "the request was cut short")
    for kind, status in _CLIENT_FAULTS.items():
        if isinstance(error, kind):
            return HTTPException(status, str(error))
    if isinstance(error, ClusterError):
        _log.warning("%s", error)
        return HTTPException(503, "part of the cluster is unavailable; try again in a moment", {"Retry-After": "2"})
    _log.error("%s", error, exc_info=error)
    return HTTPException(500, "the server could not do that; its log has the cause")


def failure_body(failure: HTTPException) -> dict[str, str]:
    # A client's text may hold lone surrogates, which UTF-8 cannot carry back.
    return {"status": "error", "error": str(failure.detail).encode(errors="replace").decode()}


def failure_response(error: Exception) -> JSONResponse:
    failure = as_http(error)
    return JSONResponse(failure_body(failure), failure.status_code, failure.headers)
