"""A catalogue at a loopback port, with the layout of Mozilla's.

with MockCatalogue() as mock:
    mock.add("en", "de", model_folder)
    os.environ["LENBEAM_CATALOGUE"] = mock.address
"""

import gzip
import hashlib
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.paths import FIXTURES

KINDS = {
    "model": "model*.bin*",
    "lexicalShortlist": "lex.*",
    "vocab": "vocab.*",
    "srcVocab": "srcvocab.*",
    "trgVocab": "trgvocab.*",
}
INDEX = "db/models.json"
STUDENT = FIXTURES / "marian" / "student"  # A tiny model that Marian trained.


class MockCatalogue:
    """`index` and `files` may be changed at any time. `asked` has the path of each request.

    The next requests get the `answers`, each a status and its headers. With a `pause` in seconds,
    files are sent a byte at a time.
    """

    def __init__(self):
        self.files, self.asked, self.answers = {}, [], []
        self.pause = None
        self.before_sending = lambda path, content: content  # What it gives is sent.
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                mock.asked.append(path := unquote(self.path[1:]))
                content = json.dumps(mock.index).encode() if path == INDEX else mock.files.get(path)
                if mock.answers:
                    status, headers = mock.answers.pop(0)
                    self.send_response(status, "\x1b[2J")
                    for header in headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    return
                if content is None:
                    self.send_error(404)
                    return
                with suppress(ConnectionError):
                    self.send_response(200)
                    self.send_header("Content-Length", len(content))
                    self.end_headers()
                    self.send(mock.before_sending(path, content))

            def send(self, content):
                while mock.pause and content:
                    self.wfile.write(content[:1])
                    content = content[1:]
                    time.sleep(mock.pause)
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        base = f"http://127.0.0.1:{self._server.server_port}"
        self.address = f"{base}/{INDEX}"
        self.index = {"generated": "2026-01-01T00:00:00Z", "baseUrl": base, "models": {}}

    def add(self, source, target, folder, architecture="tiny", status="Release"):
        """Serves a folder with Firefox's file names, gzipped or not. Gives its entry."""
        files = {}
        for kind, pattern in KINDS.items():
            for path in sorted(folder.glob(pattern))[:1]:
                content = path.read_bytes()
                content = gzip.decompress(content) if path.suffix == ".gz" else content
                name = path.name.removesuffix(".gz")
                place = f"models/{source}-{target}/{architecture}/exported/{name}.gz"
                self.files[place], files[kind] = gzip.compress(content, 1), {"path": place}
                if kind == "model":
                    files[kind]["uncompressedSize"] = len(content)
                    files[kind]["uncompressedHash"] = hashlib.sha256(content).hexdigest()
        entry = {"architecture": architecture, "releaseStatus": status, "files": files}
        entry |= {"sourceLanguage": source, "targetLanguage": target}
        self.index["models"].setdefault(f"{source}-{target}", []).append(entry)
        return entry

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
