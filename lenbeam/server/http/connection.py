"""uvicorn's HTTP connection, which by itself would take a request's head of any size."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LONGEST_HEAD = 100_000  # Bytes. Some clients send their text in the query.


class Connection(HttpToolsProtocol):
    _head: int | None = None  # How much has come of one that has not ended.

    def on_message_begin(self) -> None:
        self._head = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head is not None and not self.transport.is_closing():
            self._head += len(data)
            if self._head > LONGEST_HEAD:
                self.send_400_response("The request's address or headers are too long.")
