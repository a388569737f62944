"""Decoding pictures within a bound on their pixels together, since a small file can hold a huge picture."""

import math
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from anyio import CapacityLimiter, Lock, Semaphore, move_on_after, to_thread
from anyio.lowlevel import checkpoint
from starlette.exceptions import HTTPException

from edgecnn.serving.upload_limits import busy
from edgecnn_runtime.parallel import default_workers
from edgecnn_runtime.pictures import decoded_pixels

Result = TypeVar("Result")

_MEGAPIXEL = 10**6
_SMALL_MEGAPIXELS = 2
_TINY_BYTES, _TINY_PIXELS = 100_000, 400_000


class Decoders:
    """Large pictures take turns at a shared number of megapixels. Small ones have threads of their own."""

    def __init__(self, least_side: int, max_megapixels: int, timeout: float) -> None:
        self._least_side = least_side
        self._max_megapixels, self._timeout = max_megapixels, timeout
        self._for_small, self._for_large = CapacityLimiter(default_workers()), CapacityLimiter(default_workers())
        self._has_one_core = default_workers() == 1
        self._turn, self._megapixels = Lock(), Semaphore(max_megapixels)

    async def run(self, content: bytes, decode: Callable[[], Result]) -> Result:
        """Call `decode` once there is room for the picture in `content`."""
        if self._has_one_core and self._is_tiny(content):
            # A thread could gain nothing here, and the way there and back would take as long as decoding.
            await checkpoint()
            return decode()

        def measure_and_decode_if_small() -> tuple[int, Result | None]:
            megapixels = self._megapixels_of(content)
            return megapixels, decode() if megapixels <= _SMALL_MEGAPIXELS else None

        megapixels, result = await to_thread.run_sync(measure_and_decode_if_small, limiter=self._for_small)
        if result is not None:
            return result
        async with AsyncExitStack() as held:
            with move_on_after(self._timeout) as waiting:
                async with self._turn:
                    for _ in range(megapixels):
                        await held.enter_async_context(self._megapixels)
            if waiting.cancelled_caught:
                raise busy("other large pictures")
            return await to_thread.run_sync(decode, limiter=self._for_large)

    def _is_tiny(self, content: bytes) -> bool:
        return len(content) <= _TINY_BYTES and decoded_pixels(content, self._least_side) <= _TINY_PIXELS

    def _megapixels_of(self, content: bytes) -> int:
        megapixels = math.ceil(decoded_pixels(content, self._least_side) / _MEGAPIXEL)
        if megapixels > self._max_megapixels:
            raise HTTPException(
                413,
                f"The picture takes {megapixels:,} megapixels to decode, and the limit is {self._max_megapixels}. "
                "Scale it down, or raise --max-megapixels.",
            )
        return megapixels
