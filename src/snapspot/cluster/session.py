"""Starts or joins Ray, once for all the indexes of a process."""

import logging
import os
import socket
import threading
from types import ModuleType
from unittest.mock import patch

from snapspot.errors import ClusterError, UsageError

_CONNECT_SECONDS = 5
_lock = threading.Lock()
_users = 0
_address: str | None = None
"""What this module connected to. None if Ray is not running, or the program started it itself."""


def import_ray(on_loopback: bool) -> ModuleType:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if on_loopback:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # or Ray swaps 127.0.0.1 for the LAN address
    try:
        import ray
    except ImportError:
        raise UsageError(
            "a cluster needs Ray: install snapspot with its extra, as in `pip install '.[cluster]'`"
        ) from None
    if on_loopback:
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # the same, if Ray had been imported before
    module: ModuleType = ray
    return module


def join(address: str) -> None:
    """`address` is "local", "auto" or HOST:PORT. A program that has called `ray.init` keeps its own session."""
    global _users, _address
    with _lock:
        ray = import_ray(address == "local" or address.startswith(("127.0.0.1:", "localhost:")))
        if not ray.is_initialized():
            if address not in ("local", "auto"):
                _knock(address)
            try:
                _start_here(ray) if address == "local" else ray.init(
                    address, logging_level=logging.ERROR, log_to_driver=False
                )
            except Exception as error:
                raise ClusterError(f"Ray cannot be used at {address}: {error}") from error
            _address = address
        elif _address not in (None, address):
            raise UsageError(f"this process is on the cluster {_address}, and Ray allows it only one")
        _users += 1


def leave() -> None:
    global _users, _address
    with _lock:
        _users -= 1
        if not _users and _address:
            _address = None
            import_ray(False).shutdown()


def _knock(address: str) -> None:
    """Ray itself would retry a mistyped address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"a cluster is local, auto, or its head's HOST:PORT, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ClusterError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error


def _start_here(ray: ModuleType) -> None:
    """Leaves out Ray's API server. Even with the dashboard and usage reports off, that process asks the clouds'
    metadata addresses where it is running, and no option stops it.
    """
    from ray._private.node import Node

    def no_api_server(node: Node, **_: object) -> None:
        node._webui_url = None

    with patch.object(Node, "start_api_server", no_api_server):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
