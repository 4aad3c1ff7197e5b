"""Load for a server on this machine, from an HTTP client that takes little of the cores."""

import asyncio
import json
import time
from pathlib import Path
from typing import NamedTuple

import httptools
import uvloop


class Answer(NamedTuple):
    status: int
    body: bytes
    has_retry_after: bool
    seconds: float

    @property
    def text(self) -> str:
        return json.loads(self.body)["translatedText"]


class Connection(asyncio.Protocol):
    """It asks in LibreTranslate's protocol, and opens again if the server has closed it."""

    def __init__(self, port, source="en", target="de"):
        self._port, self._pair, self._transport = port, {"source": source, "target": target}, None

    async def ask(self, text):
        start, loop = time.perf_counter(), asyncio.get_running_loop()
        if not self._transport or self._transport.is_closing():
            self._transport, _ = await loop.create_connection(lambda: self, "127.0.0.1", self._port)
        self._parser, self._done = httptools.HttpResponseParser(self), loop.create_future()
        self._body, self._names = b"", []
        body = json.dumps({"q": text} | self._pair).encode()
        self._transport.write(
            b"POST /translate HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        status = await asyncio.wait_for(self._done, 120)
        return Answer(
            status, self._body, b"retry-after" in self._names, time.perf_counter() - start
        )

    def close(self):
        if self._transport:
            self._transport.close()

    def connection_lost(self, error):
        if error and not self._done.done():
            self._done.set_exception(error)

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, _):
        self._names.append(name.lower())

    def on_body(self, body):
        self._body += body

    def on_message_complete(self):
        if not self._parser.should_keep_alive():
            self.close()
        self._done.set_result(self._parser.get_status_code())


def in_turn(port, lines, clients, **pair):
    """Each client asks for the next line when it has its answer. Gives those, and their rate."""
    answers, waiting = [None] * len(lines), enumerate(lines)

    async def client():
        connection = Connection(port, **pair)
        for index, line in waiting:
            answers[index] = await connection.ask(line)
        connection.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(clients)))

    start = time.perf_counter()
    uvloop.run(everyone())
    assert {each.status for each in answers} == {200}
    return answers, len(lines) / (time.perf_counter() - start)


def at_rate(port, lines, rate, seconds):
    """The requests come on time, whether or not the earlier ones have their answers."""
    idle = []

    async def ask(line):
        connection = idle.pop() if idle else Connection(port)
        answer = await connection.ask(line)
        idle.append(connection)
        return answer

    async def everyone():
        start, tasks = time.perf_counter(), []
        for number in range(int(rate * seconds)):
            await asyncio.sleep(max(start + number / rate - time.perf_counter(), 0))
            tasks.append(asyncio.create_task(ask(lines[number % len(lines)])))
        answers = await asyncio.gather(*tasks)
        for connection in idle:
            connection.close()
        return answers

    return uvloop.run(everyone())


def megabytes(pid):
    """Resident, with its children. Pages that they share count once."""
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    kind = "Pss:" if len(pids) > 1 else "Rss:"
    lines = "".join(Path(f"/proc/{each}/smaps_rollup").read_text() for each in pids).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(kind)) * 1024 / 1e6
