"""Answers each request of the native back end once, and then from a file.

An answer does not depend on its batch, so a run on recorded answers gives the same translations.
"""

import dataclasses
import hashlib
import io
import pickle
import time

from lenbeam.backends import ThreadlessJob
from lenbeam.backends.native.backend import NativeBackend

MOST_TIMED = 64  # A larger set of requests is timed by a sample.
_submit = NativeBackend.submit


class _Answered(ThreadlessJob):
    def __init__(self, answers):
        super().__init__(len(answers))
        self.results.update(enumerate(answers))

    def work(self):
        raise AssertionError("it has all its answers from the start")


def _key(request):
    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.fast = True  # So that equal values give equal bytes, whichever objects they share.
    pickler.dump([getattr(request, field.name) for field in dataclasses.fields(request)])
    return hashlib.blake2b(buffer.getvalue(), digest_size=12).digest()


class Recording:
    """Of one model. Delete its file after a change to the engine's arithmetic."""

    def __init__(self, path, monkeypatch):
        self._path = path
        self._answers = pickle.loads(path.read_bytes()) if path.exists() else {}
        self._backend = None
        self._asked = {}
        monkeypatch.setattr(NativeBackend, "submit", lambda *call, **_: self._answer(*call))

    def take_requests(self):
        """Returns those that were made since the last call, by their keys."""
        asked, self._asked = self._asked, {}
        return asked

    def seconds(self, requests):
        """Returns the processor's time for answering those in one batch."""
        if not requests:
            return 0.0
        keys = sorted(requests)
        sample = [requests[key] for key in keys[:MOST_TIMED]]
        start = time.process_time()
        _submit(self._backend, sample).wait()
        return (time.process_time() - start) * len(keys) / len(sample)

    def save(self):
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(pickle.dumps(self._answers))

    def _answer(self, backend, requests):
        self._backend = backend
        keys = list(map(_key, requests))
        asked = dict(zip(keys, requests, strict=True))
        self._asked |= asked
        new = {key: request for key, request in asked.items() if key not in self._answers}
        if new:
            answers = _submit(backend, list(new.values())).wait()
            self._answers.update(zip(new, answers, strict=True))
        return _Answered([self._answers[key] for key in keys])
