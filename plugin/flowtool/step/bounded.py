"""A limit on the body of a reply that a library will hold in memory whole."""

from collections.abc import AsyncIterator
from typing import Any

import httpx2


class Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, most_bytes: int, refusal: Exception) -> None:
        self._stream = stream
        self._left = most_bytes
        self._refusal = refusal

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left -= len(chunk)
            if self._left < 0:
                raise self._refusal
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
