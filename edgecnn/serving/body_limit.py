"""A cap on the size of request bodies."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class BodyLimit:
    """Refuses by the declared length before reading anything, and counts the bytes of a body that declares none."""

    def __init__(self, app: ASGIApp, megabytes: int) -> None:
        self._app, self._megabytes = app, megabytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            self._check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check(received)
            return message

        await self._app(scope, receive_within_limit if scope["type"] == "http" else receive, send)

    def _check(self, length: int) -> None:
        if length > self._megabytes * 10**6:
            raise HTTPException(413, f"The request is over {self._megabytes} MB. Send less, or raise --max-body-mb.")
