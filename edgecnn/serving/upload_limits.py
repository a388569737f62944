"""Limits on request bodies: the size of each, the size of all together, and how long a client may stall."""

import math

from anyio import CancelScope, current_time
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgecnn.serving import MAX_BODY_MB

_MB = 10**6
_BODIES_OF_ROOM = 4
# A request takes memory however short its body is.
_LEAST_CHARGE = 100_000
_SLOWEST_BYTES_A_SECOND = 10_000


def busy(cause: str) -> HTTPException:
    return HTTPException(503, f"The server is busy with {cause}. Try again in a few seconds.", {"Retry-After": "2"})


class UploadLimits:
    """ASGI middleware. A body counts until its answer is sent: at its declared length, or else at what has come."""

    def __init__(self, app: ASGIApp, megabytes: int, timeout: float) -> None:
        self._app, self._megabytes, self._timeout = app, megabytes, timeout
        self._free = _BODIES_OF_ROOM * max(megabytes, MAX_BODY_MB) * _MB

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared = int(Headers(scope=scope).get("content-length", 0))
        held, received, is_whole = 0, 0, False
        deadline = current_time() + self._timeout

        async def receive_within_limits() -> Message:
            nonlocal held, received, is_whole, deadline
            if is_whole:
                return await receive()
            held = self._hold(max(declared, received), held)
            message = await self._receive_by(deadline, receive)
            length, is_whole = len(message.get("body", b"")), not message.get("more_body")
            received += length
            held = self._hold(max(declared, received), held)
            # Bytes buy time, so that a trickle runs out of it as a stall does.
            deadline = min(deadline + length / _SLOWEST_BYTES_A_SECOND, current_time() + self._timeout)
            return message

        async def send_or_give_up(message: Message) -> None:
            whole_request.deadline = current_time() + self._timeout
            await send(message)
            whole_request.deadline = math.inf

        try:
            with CancelScope() as whole_request:
                await self._app(scope, receive_within_limits, send_or_give_up)
        finally:
            self._free += held

    def _hold(self, length: int, held: int) -> int:
        """The bytes that a request holds, once it has grown from `held` to a body of this length."""
        if length > self._megabytes * _MB:
            raise HTTPException(413, f"The request is over {self._megabytes} MB. Send less, or raise --max-body-mb.")
        charge = max(length, _LEAST_CHARGE)
        # No request gets over half of what is free, so large ones always leave room for smaller ones.
        if charge > held and 2 * charge > self._free + held:
            raise busy("other uploads")
        self._free -= charge - held
        return charge

    async def _receive_by(self, deadline: float, receive: Receive) -> Message:
        with CancelScope(deadline=deadline):
            return await receive()
        raise HTTPException(
            408,
            f"The upload stalled for {self._timeout:g} s, or fell that far behind "
            f"{_SLOWEST_BYTES_A_SECOND // 1000} kB a second. Send it again, or raise --timeout.",
            {"Connection": "close"},
        )
