"""Shares a job's checked texts out among workers, and answers such a share in a worker.

To the driver, the workers are a back end whose requests are whole texts. So order, errors, Ctrl-C
and the bound on memory are those of any stream. A text that a worker leaves unanswered is
translated by the job itself, which then meets the same error, if there was one.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

import msgspec

from lenbeam import driver
from lenbeam._native import Completions
from lenbeam.backends.native.backend import STUDENT_LOOKAHEAD
from lenbeam.driver.decoding import Ask, Decoding
from lenbeam.errors import SentenceError
from lenbeam.jobs import portable
from lenbeam.options import AUTO, Input
from lenbeam.results import Flag, Translation
from lenbeam.translate.call import Call, Checked
from lenbeam.translate.plan import Plan
from lenbeam.translator import Translator, plan_for

# It translates the texts that a call has checked, and may read them in another thread. It is also
# told how many lines' worth they are, or None for a pipe.
Translate = Callable[[Call, Iterator[Checked], int | None], Iterator[Translation]]

# In texts, for each thread. A worker has its next share before it has finished the one in hand.
LOOKAHEAD = 2 * STUDENT_LOOKAHEAD
MOST_LOOKAHEAD = 1 << 18  # It bounds the job's own memory on a large cluster.

_SHARE_DECODER = msgspec.msgpack.Decoder(list[tuple[Input, frozenset[Flag]]])
_ANSWER_DECODER = msgspec.msgpack.Decoder(list[Translation])
NO_ANSWER = msgspec.msgpack.encode([])


class Workers(Protocol):
    count: int
    threads: int  # Of each.

    def send(self, worker: int, share: bytes) -> Future[bytes]:
        """Returns at once. The future's answer may lack the share's last texts, or all of them."""


def spread(call: Call, texts: Iterable[Checked], workers: Workers) -> Iterator[Translation]:
    """Gives what `call.stream_checked` would."""
    backend: Any = _WorkersBackend(workers)

    def decode(index: int, checked: Any) -> Decoding[Translation]:
        # A string that was read as a message has its parsed form here, and such strings are few.
        if checked.size and call.route_of(checked) and not checked.document:
            (translation,) = yield Ask(backend, (checked,))
            if translation:
                return portable.attached(translation, checked.input)
        return (yield from call.translate(index, checked))

    return driver.stream(decode, texts, [backend])


class _WorkersBackend:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.lookahead = min(LOOKAHEAD * workers.count * workers.threads, MOST_LOOKAHEAD)

    def submit(self, texts: Sequence[Checked], *, urgent: bool = False) -> "_SharedJob":
        """Equal texts go to the same worker, which translates them only once."""
        indices_of_worker: dict[int, list[int]] = {}
        for index, checked in enumerate(texts):
            worker = hash(checked.input.text) % self._workers.count
            indices_of_worker.setdefault(worker, []).append(index)
        shares = {}
        for worker, indices in indices_of_worker.items():
            share = _encoded_share(texts[index] for index in indices)
            shares[self._workers.send(worker, share)] = indices
        return _SharedJob(len(texts), shares)


class _SharedJob:
    def __init__(self, text_count: int, shares: dict[Future[bytes], list[int]]) -> None:
        """Each share's answer comes with the indices of its texts."""
        self._text_count = text_count
        self._shares = shares

    def over(self) -> bool:
        return all(answer.done() for answer in self._shares)

    def report_to(self, completions: Completions, ticket: int, count: int) -> None:
        """It reports only its end, whatever the count."""
        unanswered = set(self._shares)

        def report(answer: Future[bytes]) -> None:
            unanswered.remove(answer)
            if not unanswered:
                completions.add(ticket)

        for answer in self._shares:
            answer.add_done_callback(report)

    def answers(self, first: int) -> Iterable[tuple[int, Translation | None]]:
        translations: list[Translation | None] = [None] * self._text_count
        for answer, indices in self._shares.items():
            answered = _ANSWER_DECODER.decode(answer.result())
            for index, translation in zip(indices, answered, strict=False):
                translations[index] = translation
        return enumerate(translations[first:], first)

    def cancel(self) -> None:
        """A job is cancelled only when its stream ends, and the workers end with that."""


def _encoded_share(texts: Iterable[Checked]) -> bytes:
    return msgspec.msgpack.encode(
        [(portable.detached_input(checked.input), checked.flags) for checked in texts]
    )


def setup_for(plan: Plan, threads: int) -> bytes:
    """Returns what `open_call` needs. It has the entries of the files that the options name."""
    options = {
        name: dict(value) if isinstance(value, Mapping) else value  # Not the caller's own class.
        for name, value in vars(plan.options).items()
    }
    if plan.source != AUTO:  # Or it is not known which column of a glossary is the source.
        settings = plan.route().last
        if settings.dictionary is not None:
            options["replace_unknown"] = settings.dictionary
        if settings.glossary:
            options["glossary"] = settings.glossary.entries
    return pickle.dumps(({**plan.arguments, "threads": threads}, options))


def open_call(setup: bytes) -> Call:
    """Loads the job's models in a worker."""
    arguments, options = pickle.loads(setup)
    return Call(plan_for(Translator(**arguments), **options))


def answers_to(call: Call, shares: Iterable[bytes]) -> Iterator[bytes]:
    """Translates the shares as one stream. It ends within a share if a text there fails."""
    sizes: deque[int] = deque()

    def texts() -> Iterator[Checked]:
        for share in shares:
            decoded = _SHARE_DECODER.decode(share)
            sizes.append(len(decoded))
            for given, flags in decoded:
                yield call.take_over(given, flags)

    translations = []
    try:
        for translation in call.stream_checked(texts()):
            translations.append(translation)
            if len(translations) == sizes[0]:
                sizes.popleft()
                yield msgspec.msgpack.encode(translations)
                translations = []
    except SentenceError:
        yield msgspec.msgpack.encode(translations)
