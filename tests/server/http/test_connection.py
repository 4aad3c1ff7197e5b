"""On a bare uvicorn in this process, whose patience can be made short."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
import uvicorn
from starlette.responses import Response

from lenbeam.server.http import connection
from tests.support.serving import until

REQUEST = b"GET / HTTP/1.1\r\n\r\n"


@pytest.fixture(scope="module")
def port():
    async def app(scope, receive, send):
        await asyncio.sleep(0.3 if scope["path"] == "/slow" else 0)
        await Response(status_code=204)(scope, receive, send)

    config = uvicorn.Config(app, http=connection.Connection, lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection.Connection, "most_open", 4, raising=False)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        until(lambda: server.started)
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def connect(port, sent=b""):
    client = socket.create_connection(("127.0.0.1", port), 30)
    client.sendall(sent)
    return client


def is_closed(client):
    with suppress(ConnectionError):
        return client.recv(1000) == b""
    return True


@pytest.mark.parametrize(
    ("answered", "unfinished"),
    [
        (b"", b""),
        (b"", b"GET / HTTP/1.1\r\nName:"),
        (REQUEST, b"GET /"),
        (REQUEST, b"\r\n"),
        (b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n", b"a"),
    ],
)
def test_a_request_that_never_comes_times_out(port, monkeypatch, answered, unfinished):
    monkeypatch.setattr(connection, "HEAD_SECONDS", 0.1)
    with connect(port, answered) as client:
        if answered:
            assert b" 204 " in client.recv(1000)
        client.sendall(unfinished)
        client.settimeout(4)  # uvicorn's own timer of an idle connection has 5.
        assert is_closed(client)


def test_a_head_that_trickles_gains_no_time(port, monkeypatch):
    monkeypatch.setattr(connection, "HEAD_SECONDS", 0.1)
    with connect(port, b"GET / HTTP/1.1\r\nName: ") as client, pytest.raises(ConnectionError):
        for _ in range(500):
            client.sendall(b"a")
            time.sleep(0.02)


def test_a_slow_answer_and_the_pause_after_it_are_no_fault(port, monkeypatch):
    monkeypatch.setattr(connection, "HEAD_SECONDS", 0.2)
    with connect(port, b"GET /slow HTTP/1.1\r\n\r\n") as client:
        assert b" 204 " in client.recv(1000)
        time.sleep(0.3)
        client.sendall(REQUEST)
        assert b" 204 " in client.recv(1000)


def test_the_longest_silent_makes_room_and_one_that_waits_for_its_answer_never(port):
    with ExitStack() as clients:
        waiting = clients.enter_context(connect(port, REQUEST + b"GET /slow HTTP/1.1\r\n\r\n"))
        assert b" 204 " in waiting.recv(1000)
        silent = [clients.enter_context(connect(port)) for _ in range(8)]
        assert all(map(is_closed, silent[:4]))
        silent[-1].sendall(REQUEST)
        assert b" 204 " in silent[-1].recv(1000) and b" 204 " in waiting.recv(1000)
