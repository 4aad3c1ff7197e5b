"""Models from the hub's cache. The hub is a mock, and huggingface_hub itself fills the cache."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_hub_download, snapshot_download

from lenbeam import ModelError, Translator

NAME, COMMIT = "an/nllb", "1" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(path := self.path.partition("?")[0])
        if not self.server.is_up:
            return  # The connection is closed with no answer.
        files, name = self.server.files, path.rpartition("/")[2]
        if "/tree/" in path:
            sizes = ((each, len(content)) for each, content in files.items())
            listed = [{"type": "file", "path": p, "size": n, "oid": COMMIT} for p, n in sizes]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": each} for each in files]
            body = json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = files.get(name, b"")
        if not body and self.server.bare_status:
            self.send_error(self.server.bare_status)
            return
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", len(body))
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(family, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {path.name: path.read_bytes() for path in family("nllb").iterdir()}
        server.requests, server.is_up = [], True
        server.bare_status = None  # For a missing file, with none of the hub's own headers.
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def translate(model):
    return Translator(model, source="en", target="de").translate(["The house"], max_length=9)


def go_down(hub):
    hub.requests.clear()
    hub.is_up = False


def test_after_hf_download_the_hub_is_never_asked(hub, family):
    snapshot_download(NAME)
    go_down(hub)
    assert translate(NAME) == translate(family("nllb"))
    assert hub.requests == []


def test_after_an_older_hf_download_it_is_asked_once(hub, family, tmp_path):
    snapshot_download(NAME)
    shutil.rmtree(tmp_path / "models--an--nllb/trees")  # Older versions keep no list of files.
    go_down(hub)
    assert translate(NAME) == translate(family("nllb"))
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    "begin",
    [
        lambda: None,
        lambda: hf_hub_download(NAME, "config.json"),
        lambda: snapshot_download(NAME, ignore_patterns="tokenizer*"),
    ],
    ids=["nothing", "the config", "no tokenizer"],
)
def test_what_the_cache_lacks_is_fetched_once(hub, family, tmp_path, begin):
    begin()
    assert translate(NAME) == translate(family("nllb"))
    (snapshot := tmp_path / "models--an--nllb/snapshots" / COMMIT).joinpath("config.json").touch()
    assert (snapshot / "tokenizer_config.json").exists()
    go_down(hub)
    translate(NAME)
    assert hub.requests == []


def test_a_mirror_may_answer_a_plain_404_for_an_optional_file(hub, family):
    hub.bare_status = 404
    assert translate(NAME) == translate(family("nllb"))


def test_a_file_that_is_refused_does_not_count_as_absent(hub):
    hub.bare_status = 403
    with pytest.raises(ModelError, match=r"could not be downloaded from the hub: .* HTTP 403"):
        translate(NAME)
