"""The second search for a suspect translation, on a back end whose answers are known."""

from dataclasses import replace

import pytest

from lenbeam import Flag, Translator
from lenbeam.backends import Hypothesis, Result
from lenbeam.decoding.settings import Settings
from lenbeam.decoding.spelling import spell
from lenbeam.translator import settings_of, translation_run

SOURCE = "The house is small and the train leaves at half past seven."
GOOD, SHORT, LOOP = "a train to the small house is at the station", "a train", "the house " * 5


class Scripted:
    lookahead = 1

    def __init__(self, codec, texts):
        self.codec, self.texts, self.requests = codec, list(texts), []

    def submit(self, requests, urgent):
        self.requests += requests
        tokens = [self.codec.tokenizer.encode(self.texts.pop(0)) for _ in requests]
        expected = len(self.codec.target(GOOD))
        self.results = [Result([Hypothesis(each, -1, False)], expected) for each in tokens]
        return self

    def wait(self):
        return self.results

    def over(self):
        return True

    def cancel(self):
        pass


def translate(model, texts):
    """The translation of SOURCE by a back end that answers with `texts`, and that back end."""
    asked = settings_of(Translator(model, target="de"), length="norm")
    backend = Scripted(asked.pipeline.codec, texts)
    settings = Settings(replace(asked.pipeline, backend=backend), asked.options)
    return *translation_run(settings, [SOURCE]).finish(), backend


@pytest.mark.parametrize(
    ("texts", "wanted", "flags"),
    [
        ([GOOD], GOOD, set()),
        ([SHORT, GOOD], GOOD, set()),
        ([LOOP, GOOD], GOOD, set()),
        ([SHORT, "a"], SHORT, {Flag.TOO_SHORT}),
        ([LOOP * 3, LOOP], LOOP.strip(), {Flag.LOOP}),
    ],
)
def test_a_suspect_translation_is_tried_again_and_flagged_if_it_stays_so(
    tiny_t5, texts, wanted, flags
):
    found, backend = translate(tiny_t5, texts)
    assert (found.text, found.flags, backend.texts) == (wanted, flags, [])
    for request in backend.requests[1:]:
        assert request.target_length == found.predicted_length
        assert request.bans.no_repeat_ngram
        assert (request.tables.eos_bonus[5] == -float("inf")) == (texts[0] == SHORT)


@pytest.mark.parametrize(
    ("written", "wanted"),
    [("<unk>l ist gut", "Öl ist gut"), ("<unk>ra", None), ("Erd<unk>l", None), ("<unk> l", None)],
)
def test_only_a_known_word_is_spelt(written, wanted):
    assert spell(written, {"<unk>l": "Öl"}) == wanted


def test_an_unknown_token_that_is_in_no_word_is_banned_in_a_second_search():
    found, backend = translate("google-t5/t5-small", [f"{GOOD} <unk>", GOOD])
    assert found.text == GOOD
    assert [backend.codec.tokenizer.unknown in each.bans.tokens for each in backend.requests] == [
        False,
        True,
    ]
