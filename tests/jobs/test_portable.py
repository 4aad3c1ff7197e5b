"""Pieces keep their meaning on their way through the journal and through Ray."""

import pickle
import threading

import msgspec

from lenbeam import Translation
from lenbeam.formats.document import Unit
from lenbeam.jobs import portable
from lenbeam.pieces import Inline, Role
from tests.support.files.documents import translation_of


def test_the_very_same_spans_come_back_whatever_their_data():
    opener, closer, word = (
        Inline(role, threading.Lock()) for role in (Role.OPEN, Role.CLOSE, Role.WORD)
    )
    given = Unit(1, ["a ", opener, "b", closer, word]).input()
    other = translation_of([opener, closer, "c", word])
    wanted = translation_of([word, opener, "B", closer], alternatives=(other,))

    stored = msgspec.json.encode(portable.detached(wanted, given))
    assert portable.attached(msgspec.json.decode(stored, type=Translation), given) == wanted

    sent = pickle.loads(pickle.dumps(portable.detached_input(given)))
    answer = pickle.loads(pickle.dumps(translation_of(reversed(sent.pieces))))
    assert portable.attached(answer, given).pieces == given.pieces[::-1]
