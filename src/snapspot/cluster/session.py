"""Starts or joins Ray, once for all the indexes of a process."""

import logging
import os
import socket
import threading
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from snapspot.errors import ClusterError, UsageError

_CONNECT_SECONDS = 5
_QUIETLY = {"logging_level": logging.ERROR, "log_to_driver": False}

_lock = threading.Lock()
_users = 0
_address: str | None = None
"""What this module connected to. None if Ray is not running, or the program started it itself."""
_on_leaving = ExitStack()


def import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise UsageError("a cluster needs Ray: install snapspot with its extra, `pip install '.[cluster]'`") from None
    return ray


def join(address: str) -> None:
    """`address` is "local", "auto" or HOST:PORT. A program that has called `ray.init` keeps its own session."""
    global _users, _address, _on_leaving
    ray = import_ray()
    with _lock:
        if not ray.is_initialized():
            if address not in ("local", "auto"):
                _knock(address)
            try:
                with ExitStack() as session:
                    _start(ray, address, session)
                    _address, _on_leaving = address, session.pop_all()
            except Exception as error:
                raise ClusterError(f"Ray cannot be used at {address}: {error}") from error
        elif _address not in (None, address):
            raise UsageError(f"this process is on the cluster {_address}, and Ray allows it only one")
        _users += 1


def leave() -> None:
    global _users, _address
    with _lock:
        _users -= 1
        if not _users:
            _address = None
            _on_leaving.close()


def _knock(address: str) -> None:
    """Ray itself would retry a mistyped address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"a cluster is local, auto, or its head's HOST:PORT, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ClusterError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error


def _start(ray: Any, address: str, session: ExitStack) -> None:
    """Ray has no options for what is patched here. If a release renames a part, this fails before Ray starts."""
    internals, print_message = ray._private, ray._private.worker.print_to_stdstream

    def print_to_stderr(message: dict[str, Any], ignore_prefix: bool) -> None:
        print_message(message | {"is_err": True}, ignore_prefix)

    def no_api_server(node: Any, **_: object) -> None:
        node._webui_url = None

    settings = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == "local" or address.startswith(("127.0.0.1:", "localhost:")):  # or Ray takes the LAN address
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        session.enter_context(patch.object(internals.ray_constants, "ENABLE_RAY_CLUSTER", False))
    session.enter_context(patch.dict(os.environ, settings))
    # News of a dead worker would land among the answers on standard output.
    session.enter_context(patch.object(internals.worker, "print_to_stdstream", print_to_stderr))
    # Even with the dashboard and usage reports off, that process queries the clouds' metadata addresses.
    session.enter_context(patch.object(internals.node.Node, "start_api_server", no_api_server))
    session.callback(ray.shutdown)
    ray.init(address, include_dashboard=False, **_QUIETLY)
