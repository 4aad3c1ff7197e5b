"""uvicorn's HTTP connection, which by itself would wait for ever for a head of any size."""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LONGEST_HEAD = 100_000  # Bytes. Some clients send their text in the query.
HEAD_SECONDS = 10.0


class Connection(HttpToolsProtocol):
    most_open: ClassVar[int]
    # Those whose client has yet to send a whole request. The longest silent comes first.
    _awaited: ClassVar[dict["Connection", None]] = {}

    _head_size: int | None = None  # How much has come of a head that has not ended.
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # Or the process would run out of files, and then could accept nobody.
        if len(self.connections) > self.most_open and self._awaited:
            next(iter(self._awaited))._drop()
        self._awaited[self] = None
        self._start_head_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._awaited.pop(self, None)
        self._stop_head_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self in self._awaited:
            self._awaited[self] = self._awaited.pop(self)
        super().data_received(data)
        if self.transport.is_closing():
            return
        # Any byte stops uvicorn's timer of an idle connection, even one of a refused body.
        if not self._is_answering():
            self._start_head_timer()
        if self._head_size is not None:
            self._head_size += len(data)
            if self._head_size > LONGEST_HEAD:
                self.send_400_response("The request's address or headers are too long.")

    def on_message_begin(self) -> None:
        self._head_size = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_size = None
        self._stop_head_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        if self._is_answering():
            self._awaited.pop(self, None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not (self._is_answering() or self.transport.is_closing()):
            self._awaited[self] = None
        super().on_response_complete()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _start_head_timer(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _stop_head_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None

    def _drop(self) -> None:
        del self._awaited[self]
        self.transport.abort()
