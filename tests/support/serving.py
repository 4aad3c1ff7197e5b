"""`lenbeam serve` in a process of its own, on a free port of the loopback address."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support.mock_catalogue import STUDENT

T5 = "google-t5/t5-small"
KEY, OTHER_KEY = "first-key", "second-key:fx"
HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
GERMAN = "Ich habe das Buch gestern gelesen, und es war sehr gut."
FRENCH = "Nous avons mangé dans un petit restaurant près de la gare."


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return found


def save_students(folder, *pairs):
    """Tiny models, which write no real language."""
    for pair in pairs:
        languages = dict(zip(("sourceLanguage", "targetLanguage"), pair.split("-"), strict=True))
        (shutil.copytree(STUDENT, folder / pair) / "metadata.json").write_text(
            json.dumps(languages)
        )
    return folder


class Server:
    """`under` is a command that runs the server's, as with limits of its own."""

    def __init__(self, folder, *arguments, names_data=True, under=()):
        self.data, self._log = folder / "data", folder / "log"
        command = [*under, sys.executable, "-m", "lenbeam", "serve", "--port=0"]
        command += ["--data", self.data] if names_data else []
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *map(str, arguments)], stderr=log)
        until(lambda: "serving on" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.port = int(re.search(r"serving on http://.*:(\d+)", self.log())[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert not re.search('Traceback|File "', self.log()), self.log()

    def log(self):
        return self._log.read_text()

    def __call__(self, method, path, key=KEY, headers=(), **arguments):
        headers = dict(headers) | ({"Authorization": f"DeepL-Auth-Key {key}"} if key else {})
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method, self.url + path, headers=headers, timeout=120, **arguments
            )

    def translate(self, q=HOUSE, key=KEY, **fields):
        fields = {"q": q, "source": "en", "target": "de"} | fields
        return self("POST", "/translate", key, json=fields)

    def upload(self, name, content, key=KEY, **fields):
        fields = {"source_lang": "EN", "target_lang": "DE"} | fields
        return self("POST", "/v2/document", key, data=fields, files={"file": (name, content)})

    def document(self, handle, action="", key=KEY, method="POST"):
        return self(method, f"/v2/document/{handle['document_id']}{action}", key, json=handle)

    def ended(self, handle):
        until(lambda: self.document(handle).json()["status"] in ("done", "error"))
        return self.document(handle).json()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self("GET", "/metrics").text)
        samples = (each for family in families for each in family.samples if each.name == name)
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    def send(self, path, body, length=None):
        """Gives the open connection, and does not wait for the answer."""
        connection = socket.create_connection(("127.0.0.1", self.port), 120)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {length or len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        return connection
