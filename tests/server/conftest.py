import socket

import pytest

from tests.support.serving import KEY, OTHER_KEY, T5, Server, save_students


@pytest.fixture(scope="session")
def students(once):
    return once("served-students", lambda folder: save_students(folder, "de-en", "fr-en"))


@pytest.fixture(scope="session")
def server(tmp_path_factory, students):
    """t5-small writes German, French and Romanian, and tiny models write English."""
    keys = (folder := tmp_path_factory.mktemp("server")) / "keys"
    keys.write_text(f"\ufeff# Two users\r\n{KEY}\r\n\r\n {OTHER_KEY} ", "utf-8")
    arguments = "--api-key-file", keys, "--cors=https://app.example", "--access-log", "--threads=1"
    arguments += ("--allow-host=translate.example",)
    with Server(folder, "--model", T5, "--model", students, *arguments) as server:
        yield server


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """The clients have real hosts as their defaults, so no other host's name may resolve."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
