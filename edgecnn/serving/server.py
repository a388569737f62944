"""Running the app under uvicorn."""

import asyncio
import logging
import os
import socket

import uvicorn
from fastapi import FastAPI

from edgecnn_runtime.errors import EdgecnnError

_SECONDS_TO_FINISH = 5


def listen(host: str, port: int) -> socket.socket:
    """Bound ahead of uvicorn, so that a busy port is an ordinary error and a free one is known."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise EdgecnnError(f"Cannot listen on {host}:{port} ({cause}). Choose another --host or --port.") from error
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run(app: FastAPI, listener: socket.socket, log_requests: bool) -> None:
    level = "info" if log_requests else "warning"
    config = uvicorn.Config(app, log_level=level, timeout_graceful_shutdown=_SECONDS_TO_FINISH)
    logging.getLogger("uvicorn.error").addFilter(_is_not_a_cancelled_request)
    uvicorn.Server(config).run([listener])


def _is_not_a_cancelled_request(record: logging.LogRecord) -> bool:
    """uvicorn counts the requests that it cuts off on stopping, and then logs each as a crash too."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
