"""Limits, stopping and what is stored. Most tests have a server of their own, on tiny models."""

import asyncio
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

import pytest

from lenbeam import OptionError
from lenbeam.server import access
from lenbeam.server.http.listener import check_exposure
from lenbeam.server.refusal import Refusal
from lenbeam.server.storage.database import Database
from lenbeam.server.storage.documents import Document, Documents
from lenbeam.server.storage.folders import DocumentFolders
from lenbeam.server.storage.glossaries import Glossaries
from tests.support.mock_catalogue import STUDENT, MockCatalogue
from tests.support.paths import FIXTURES, ROOT
from tests.support.serving import GERMAN, KEY, Server, until

DE_EN = {"source": "de", "target": "en"}
TERMS = {"name": "A", "source_lang": "de", "target_lang": "en", "entries": "Haus\thome"}
LONG = "".join(f"{GERMAN[:-1]} {n}.\n" for n in range(200_000))


def upload(server, content):
    return server.upload("a.txt", content, source_lang="DE", target_lang="EN")


@pytest.mark.slow
def test_the_limits(tmp_path, students):
    limits = "--max-queue=2 --max-documents=1 --max-glossaries=1 --keep-files=1 --max-body=20000000"
    endless = json.dumps(DE_EN | {"q": [LONG[:15000]] * 1000})
    arguments = "--model", students, "--threads=1", *limits.split()
    with Server(tmp_path, *arguments, under=["prlimit", "--nofile=200"]) as server:
        with ExitStack() as idle:
            for _ in range(300):
                idle.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            assert server("GET", "/health").ok and server("GET", "/").ok

        with server.send("/translate", endless):
            until(lambda: server.metric("lenbeam_queue") == 1)
            refused = server.translate([GERMAN] * 20, **DE_EN)
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
            assert server.translate(GERMAN, **DE_EN).ok  # Large requests cannot shut it out.
        until(lambda: server.metric("lenbeam_queue") == 0)
        assert server.translate([GERMAN] * 20, **DE_EN).ok

        handle = upload(server, LONG[:1_000_000]).json()
        assert upload(server, GERMAN).status_code == 429
        assert server.document(handle, "/result").status_code == 503
        assert server.document(handle, method="DELETE").status_code == 204
        until(lambda: server.metric("lenbeam_documents") == 0)
        handle = upload(server, GERMAN).json()
        until(lambda: server.document(handle).status_code == 404)
        until(lambda: not list(server.data.glob("documents/*")))

        found = [server("POST", "/v2/glossaries", json=TERMS).status_code for _ in range(2)]
        assert found == [201, 456]
        assert (
            "Access-Control-Allow-Origin"
            not in server("GET", "/health", headers={"Origin": "a"}).headers
        )
        assert server.log().count("\n") == 2 and "--cors" in server.log()


@pytest.mark.slow
def test_a_full_queue_and_the_catalogue(tmp_path, monkeypatch):
    with MockCatalogue() as mock:
        mock.add("de", "en", STUDENT)
        monkeypatch.setenv("LENBEAM_CATALOGUE", mock.address)
        monkeypatch.setenv("LENBEAM_MODELS", str(tmp_path / "installed"))
        with Server(tmp_path, "--max-queue=1", "--max-rate=3", "--threads=1") as server:
            assert server.translate(GERMAN, None, **DE_EN).ok
            with server.send("/translate", json.dumps(DE_EN | {"q": LONG[:900_000]})):
                until(lambda: server.metric("lenbeam_queue") == 1)
                with server.send("/v2/translate", "", 100) as refused:  # Its body never comes.
                    head = refused.recv(1000)
                assert head.startswith(b"HTTP/1.1 429") and b"retry-after: 1\r" in head
            refused = until(lambda: [found] if not (found := server("GET", "/v2/usage")) else None)
            assert "3 a minute" in refused[0].json()["message"]


def test_a_rate_comes_back_evenly(monkeypatch):
    monkeypatch.setattr(access, "time", type("Clock", (), {"monotonic": lambda: now}))
    now, rates = 0, access.Rates(2)
    for caller in "aab":
        rates.count(caller)
    now = 15
    with pytest.raises(Refusal) as refused:
        rates.count("a")
    assert refused.value.retry_after == 15
    now = 31
    rates.count("a")


@pytest.mark.slow
def test_a_stop_finishes_what_runs_and_a_kill_loses_no_glossary(tmp_path, students):
    arguments = tmp_path, "--model", students, "--threads=1"
    with Server(*arguments, "--stop-timeout=600") as server:
        handle = upload(server, text := "".join(LONG[:20_000].splitlines(True)[:40])).json()
        with server.send("/translate", json.dumps(DE_EN | {"q": text})) as connection:
            until(
                lambda: server.metric("lenbeam_queue") or server.metric("lenbeam_characters_total")
            )
            server.process.terminate()
            answer = connection.makefile("rb").read()
        assert json.loads(answer.partition(b"\r\n\r\n")[2])["translatedText"].count("\n") == 40
        assert server.process.wait(120) == 0
    with Server(*arguments) as server:
        assert server.document(handle, "/result").content.count(b"\n") == 40
        made = server("POST", "/v2/glossaries", json=TERMS).json()
    with Server(*arguments, "--stop-timeout=0") as server:
        assert server("GET", f"/v2/glossaries/{made['glossary_id']}/entries").text == "Haus\thome"
        upload(server, LONG[:1_000_000])
        with server.send("/translate", json.dumps(DE_EN | {"q": LONG[:900_000]})) as connection:
            until(lambda: server.metric("lenbeam_queue"))
            server.process.terminate()
            assert connection.recv(100).startswith(b"HTTP/1.1 503")
        assert server.process.wait(120) == 0
    assert list(server.data.glob("documents/*/upload*")) == []


def test_the_file_of_a_killed_server_is_removed(server):
    """The shared server stands for the one that outlives it."""
    handle = {"document_id": "A" * 32, "document_key": "k"}
    row = handle["document_id"], access.digest(KEY), access.digest("k"), "a.txt"
    with closing(sqlite3.connect(server.data / "server.sqlite", 60)) as db, db:
        values = "?, ?, ?, ?, 'translating', 0.5, 9, NULL, NULL, strftime('%s') - 100"
        db.execute(f"INSERT INTO documents VALUES ({values})", row)
        (folder := server.data / "documents" / handle["document_id"]).mkdir()
    until(lambda: time.sleep(0.2) or not folder.exists())
    assert "Upload it again" in server.ended(handle)["error_message"]


def test_a_status_waits_for_another_servers_job(tmp_path, monkeypatch):
    """Or DeepL's client would sleep for five seconds after even the shortest file."""

    async def finish(_):
        with store.open(writing=True) as db:
            db.execute("UPDATE documents SET status='done'")

    with (store := Database(tmp_path)).open(writing=True) as db:
        query = "INSERT INTO documents (id, owner, key, status) VALUES ('a', '', ?, 'translating')"
        db.execute(query, [access.digest("k")])
    documents = Documents(DocumentFolders(tmp_path / "documents", 1), store, None, None)
    monkeypatch.setattr(asyncio, "sleep", finish)
    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop in this thread.
        found = pool.submit(asyncio.run, documents.poll("a", "k", "", 600)).result()
    assert found.status == "done"


def test_a_result_that_is_removed_as_it_is_fetched_arrives_whole(tmp_path):
    documents = Documents(
        DocumentFolders(tmp_path / "documents", 1), Database(tmp_path), None, None
    )
    (tmp_path / "documents/a").mkdir()
    (tmp_path / "documents/a/result.txt").write_text(LONG)
    done, sent = Document("a", "", "", "a.txt", "done", 1, None, None, None, 0), []

    async def send(message):
        sent.append(message.get("body", b""))

    response = documents.download(done)
    documents.remove("a")
    scope = {"type": "http", "method": "GET", "headers": [], "asgi": {"spec_version": "2.4"}}
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, response(scope, None, send)).result()
    assert b"".join(sent) == LONG.encode()
    assert int(response.headers["Content-Length"]) == len(LONG.encode())
    with pytest.raises(Refusal, match="has been removed"):
        documents.download(done)


def test_a_data_folder_of_format_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "server.sqlite")) as db:
        db.executescript((FIXTURES / "server-1.sql").read_text())
    glossaries = Glossaries(Database(tmp_path), 1)
    (found,) = glossaries.of(access.digest("a key"))
    terms = glossaries.entries(access.digest("a key"), found.glossary_id, ("en", "de"))
    assert (found.name, terms) == ("Cars", {"car": "Kraftwagen"})


@pytest.mark.slow
def test_it_serves_with_a_read_only_home(tmp_path, students, monkeypatch):
    (tmp_path / "home").touch()  # Not even root can make a folder in a file.
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(temporary))
    with Server(tmp_path, "--model", students, "--threads=1", names_data=False) as server:
        assert "kept only for this run; --data names" in server.log()
        refused = server("POST", "/v2/glossaries", json=TERMS)
        assert refused.status_code == 409 and "--data" in refused.json()["message"]
        assert not server("GET", "/frontend/settings").json()["takesGlossaries"]
        assert server.ended(upload(server, GERMAN).json())["status"] == "done"
        assert list(temporary.glob("*/server.sqlite"))
        server.process.terminate()
        assert server.process.wait(60) == 0
    assert list(temporary.iterdir()) == []


def test_what_stops_it_from_starting(lenbeam, tmp_path, students, server):
    def refusal(*arguments):
        done = lenbeam("serve", "--model", students, "--port=0", "--data", tmp_path, *arguments)
        assert done.returncode == 2
        return done.stderr

    (tmp_path / "keys").write_text("# none\n")
    assert "has no keys" in refusal("--api-key-file", tmp_path / "keys")
    assert "Not a directory" in refusal("--data", tmp_path / "keys/data")
    assert "--allow-host takes one name" in refusal("--allow-host", "https://a.example")
    assert "Address already in use" in refusal("--port", server.port)
    stored = shutil.copy(server.data / "server.sqlite", tmp_path)
    with closing(sqlite3.connect(stored)) as db:
        db.execute("PRAGMA user_version = 2")
    assert "has format 2" in refusal()
    Path(stored).write_text("damaged" * 100)
    assert "server.sqlite: file is not a database" in refusal()


@pytest.mark.parametrize(
    ("host", "has_keys"), [("0.0.0.0", False), ("0.0.0.0", True), ("::1", False)]
)
def test_being_open_to_all_needs_an_option_and_gets_a_warning(host, has_keys, caplog):
    is_open_to_all = host == "0.0.0.0" and not has_keys
    check_exposure(host, has_keys=has_keys, allows_no_keys=True)
    assert ("--api-key-file" in caplog.text) == is_open_to_all
    with pytest.raises(OptionError, match="--allow-no-keys") if is_open_to_all else nullcontext():
        check_exposure(host, has_keys=has_keys, allows_no_keys=False)


IN_A_CONTAINER = """
import json, subprocess, sys, urllib.request
subprocess.run("ip link set lo up".split(), check=True)
command, check = json.loads(sys.argv[1])
refused = subprocess.run([word for word in command if word != "--allow-no-keys"])
server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
next(line for line in server.stderr if "serving on" in line)
# As the page sends it through `docker run -p 8080:5000`.
published = {"Host": "localhost:8080", "Origin": "http://localhost:8080"}
form = b"q=Haus&source=de&target=en"
request = urllib.request.Request("http://127.0.0.1:5000/translate", form, published)
print(refused.returncode, subprocess.run(check).returncode, urllib.request.urlopen(request).status)
"""


@pytest.mark.slow
def test_the_dockerfiles_command_starts_a_healthy_server(tmp_path, students, need):
    """It listens on every address, so it runs in a network that has only its own loopback."""
    need("unshare")
    need("ip")
    namespace = ["unshare", "-rnpf", "--kill-child"]
    if subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("this system allows no network namespace")
    dockerfile = (ROOT / "Dockerfile").read_text()
    command = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.MULTILINE)[1])
    check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", dockerfile, re.MULTILINE)[1])
    command = [sys.executable, "-m", *command, "--model", str(students), "--data", str(tmp_path)]
    commands = json.dumps([command, [sys.executable, *check[1:]]])
    inside = [*namespace, sys.executable, "-c", IN_A_CONTAINER, commands]
    done = subprocess.run(inside, capture_output=True, text=True, timeout=120)
    assert done.stdout == "2 0 200\n" and "--allow-no-keys" in done.stderr
