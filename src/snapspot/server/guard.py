"""What every request passes before a route sees it. A route needs the token unless it is listed here."""

import asyncio
import re
from contextlib import ExitStack

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from snapspot.server.failures import failure_response
from snapspot.server.limits import client_key
from snapspot.server.service import Service
from snapspot.server.settings import MEGABYTE

OPEN_PATHS = ("/", "/healthz")
SHELL_PREFIX = "/static/"
SEARCH_PATHS = ("/v1/find", "/v1/live")
VISITOR_PATHS = (*SEARCH_PATHS, "/v1/session")

MAX_PHOTO = 128 * MEGABYTE
MAX_VISITOR_PHOTO = 24 * MEGABYTE
MAX_JSON = 8 * MEGABYTE
STALL_SECONDS = 30
SLOWEST_UPLOAD = 8_000
"""Bytes a second, on average, below which a body is given up on."""

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Guard:
    """ASGI middleware. It sets `state.visitor`: the client's key if it came without the token, else None."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service, self._settings = app, service, service.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        path = _route_path(scope)
        is_shell = path in OPEN_PATHS or path.startswith(SHELL_PREFIX)
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            started = True
            if message["type"] == "http.response.start":
                caching = (b"cache-control", b"no-cache" if is_shell else b"no-store")
                message["headers"] = [*message["headers"], *_HEADERS, caching]
                self._service.metrics.count_response(message["status"])
            await send(message)

        try:
            with ExitStack() as held:
                if _CONTROL_CHARACTERS.search(path):
                    raise HTTPException(404, "no path or id has control characters in it")
                if not is_shell:
                    receive = self._admit(HTTPConnection(scope), receive, held)
                await self._app(scope, receive, send_with_headers)
        except Exception as error:
            if started:
                raise
            await failure_response(error)(scope, receive, send_with_headers)

    def _admit(self, connection: HTTPConnection, receive: Receive, held: ExitStack) -> Receive:
        own_site = _is_own_site(connection)
        if not own_site and self._settings.allowed_origins.isdisjoint(("*", connection.headers.get("origin"))):
            raise HTTPException(403, "pages of other sites may not use this server; see --allow-origin")
        path, visitor = _route_path(connection.scope), None
        if not self._is_owner(connection, own_site):
            if not (self._settings.public and path in VISITOR_PATHS):
                raise _unauthorised("this needs the server's token, sent as Authorization: Bearer")
            visitor = client_key(connection.client.host if connection.client else "")
            if path in SEARCH_PATHS:
                held.enter_context(self._service.visitors.admit(visitor))
        connection.state.visitor = visitor
        if connection.scope["type"] == "websocket":
            held.enter_context(self._service.cameras.hold(visitor=visitor is not None))
            return receive
        return self._bounded(connection, receive, held, visitor is not None)

    def _is_owner(self, connection: HTTPConnection, own_site: bool) -> bool:
        keys = self._service.keys
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return own_site and keys.is_session(connection.cookies.get(keys.cookie_name, ""))
        if not keys.is_token(token.strip()):
            raise _unauthorised("that is not this server's token")
        return True

    def _bounded(self, connection: HTTPConnection, receive: Receive, held: ExitStack, visitor: bool) -> Receive:
        """`receive`, within limits on the body's size and slowness, and on all the photos in memory together."""
        service, limit = self._service, self._settings.max_upload
        is_photo = _route_path(connection.scope) in SEARCH_PATHS
        if is_photo:
            service.searches.places.check(visitor=visitor)
            limit = min(limit, MAX_VISITOR_PHOTO if visitor else MAX_PHOTO)
        elif connection.scope["method"] == "PATCH":
            limit = min(limit, MAX_JSON)
        elif connection.scope["method"] in ("PUT", "POST") and _route_path(connection.scope) not in VISITOR_PATHS:
            service.writes.places.check()

        def check_size(size: int) -> None:
            if size > limit:
                raise HTTPException(413, f"the upload is larger than the limit of {limit / MEGABYTE:g} MB")

        check_size(int(connection.headers.get("content-length", 0)))
        clock = asyncio.get_running_loop().time
        began, received = clock(), 0

        async def bounded_receive() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout_at(min(clock(), began + received / SLOWEST_UPLOAD) + STALL_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled", {"Connection": "close"}) from None
            size = len(message.get("body", b""))
            received += size
            check_size(received)
            if is_photo:
                held.enter_context(service.photo_bytes.hold(size, visitor))
            return message

        return bounded_receive


def _route_path(scope: Scope) -> str:
    """Without the prefix under which another application may have mounted this one."""
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))


def _is_own_site(connection: HTTPConnection) -> bool:
    """Whether the request comes from the app itself, the address bar or no browser at all."""
    headers = connection.headers
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    # Browsers leave that header off WebSockets and plain HTTP.
    return "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")


def _unauthorised(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
