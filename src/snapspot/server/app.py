"""Puts the routes together."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import FileResponse, PlainTextResponse
from starlette.staticfiles import StaticFiles

from snapspot.index import Index
from snapspot.server import collection, items, schemas, search
from snapspot.server.failures import failure_response
from snapspot.server.guard import SHELL_PREFIX, Guard
from snapspot.server.service import Service, ServiceOf
from snapspot.server.settings import Settings
from snapspot.server.tokens import SESSION_SECONDS

STATIC = Path(__file__).with_name("static")

_FAILURE = {"description": "An error", "content": {"application/json": {"schema": schemas.Failure.model_json_schema()}}}

_shell = APIRouter(tags=["server"])
_own = APIRouter(tags=["server"])


class _DeclaredBearer(HTTPBearer):
    """Puts the token in the schema. Guard does the checking."""

    async def __call__(self) -> None:  # type: ignore[override]
        return None


def create_app(index: Index, settings: Settings) -> FastAPI:
    """The ASGI application. The caller closes `index` once it has shut down."""
    service = Service(index, settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for lane in service.lanes:
            lane.finish()
        service.searchers.close()

    app = FastAPI(
        title="snapspot",
        version=version("snapspot"),
        description="Camera frames go over a WebSocket at /v1/live, which takes the parameters of /v1/find.",
        lifespan=lifespan,
        redirect_slashes=False,
        docs_url=None,  # both viewers load their scripts from another site
        redoc_url=None,
        responses={"4XX": _FAILURE, "5XX": _FAILURE},
    )
    app.state.service = service
    app.include_router(_shell)
    for router in (search.router, items.router, collection.router, _own):
        app.include_router(router, dependencies=[Depends(_DeclaredBearer(scheme_name="token"))])
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers refuse
    app.mount(SHELL_PREFIX.rstrip("/"), StaticFiles(directory=STATIC))
    for kind in (HTTPException, RequestValidationError, WebSocketRequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, service=service)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=sorted(settings.allowed_origins),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    return app


async def _refuse(connection: HTTPConnection, error: Exception) -> Response:
    response = failure_response(error)
    if response.status_code == 405:  # Starlette lists the methods of the path's first route alone
        path = getattr(connection.scope.get("route"), "path_format", None)
        if methods := connection.app.openapi()["paths"].get(path):
            response.headers["Allow"] = ", ".join(methods).upper()
    return response


@_shell.get("/", include_in_schema=False)
async def web_app() -> FileResponse:
    return FileResponse(STATIC / "index.html")


@_shell.get("/healthz")
async def health() -> schemas.Health:
    return schemas.Health()


@_own.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: ServiceOf) -> Response:
    """Prometheus metrics."""
    return Response(await service.reads.run(service.metrics.render), media_type=CONTENT_TYPE_LATEST)


@_own.get("/v1/session")
async def show_session(request: Request, service: ServiceOf) -> schemas.Session:
    """What this client may do."""
    owner, settings = request.state.visitor is None, service.settings
    return schemas.Session(owner=owner, sync=owner and settings.sync is not None, max_upload=settings.max_upload)


@_own.post("/v1/session", status_code=204)
async def sign_in(request: Request, response: Response, service: ServiceOf) -> None:
    """Trades the token for a cookie."""
    # A cookie must not renew itself, or it would never expire.
    if not service.keys.is_token(request.headers.get("authorization", "").partition(" ")[2].strip()):
        raise HTTPException(401, "signing in needs the token", {"WWW-Authenticate": "Bearer"})
    _set_cookie(request, response, service.keys.cookie_name, service.keys.new_session(), SESSION_SECONDS)


@_own.delete("/v1/session", status_code=204)
async def sign_out(request: Request, response: Response, service: ServiceOf) -> None:
    """Makes the browser forget its cookie."""
    _set_cookie(request, response, service.keys.cookie_name, "", 0)


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    # Without a path the cookie covers .../v1, under whatever prefix a reverse proxy serves it.
    secure = request.url.scheme == "https"
    response.set_cookie(name, value, seconds, path=None, secure=secure, httponly=True, samesite="strict")
