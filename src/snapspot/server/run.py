"""Listens, says where, and serves until told to stop."""

import ipaddress
import logging
import signal
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import cast

import uvicorn
from fastapi import FastAPI

from snapspot.errors import SnapspotError, UsageError
from snapspot.index import Index
from snapspot.server.app import create_app
from snapspot.server.service import Service
from snapspot.server.settings import MEGABYTE, Settings

MAX_FRAME = 4 * MEGABYTE


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path | None = None
    """None if it is in the certificate's file."""

    def check(self) -> None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise UsageError(
                f"{self.certificate} and its key must be PEM files that belong together, with no password ({error})"
            ) from None


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """At a second Ctrl-C, Uvicorn would fail the requests under way, though their changes would still be made."""
        if self.should_exit:
            logging.getLogger("uvicorn.error").warning("still finishing the requests that were accepted")
        else:
            super().handle_exit(sig, frame)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        descriptor = socket.create_server((host, port), family=family).detach()
    except OSError as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {error.strerror}; see --host and --port") from None
    # asyncio turns off Nagle's delay, 40 ms a response, only on sockets that name TCP as their protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, descriptor)


def reachable_hosts(host: str, listener: socket.socket) -> list[str]:
    """What to put in links, the likeliest first."""
    if not ipaddress.ip_address(listener.getsockname()[0]).is_unspecified:
        return [host]
    from snapspot.server.phone import local_addresses

    return [*local_addresses(), "127.0.0.1"] if listener.family == socket.AF_INET else [socket.gethostname(), "::1"]


def make_server(index: Index, settings: Settings, tls: Tls | None = None) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(index, settings),
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a reverse proxy keeps an idle connection, so that it closes first
        ws_max_size=MAX_FRAME,
        ws_per_message_deflate=False,  # frames are compressed already
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    return _Server(config)


def run(index: Index, settings: Settings, listener: socket.socket, tls: Tls | None) -> None:
    """Returns after Ctrl-C or SIGTERM, once the requests that were accepted are answered."""
    # Uvicorn raises the signal again when it is done. As an exception, it lets the caller close the index.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = make_server(index, settings, tls)
    warming = threading.Thread(target=_warm_up, args=[cast(FastAPI, server.config.app).state.service])
    with suppress(KeyboardInterrupt):
        warming.start()
        server.run([listener])
    warming.join()


def _warm_up(service: Service) -> None:
    """Whatever is wrong with the index, the first request will report it."""
    with suppress(SnapspotError):
        service.index.warm_up()
        service.searchers.grow()
