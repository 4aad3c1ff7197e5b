"""The further searches for a suspect translation, mostly on a back end with known answers."""

import re
from dataclasses import replace

import pytest

from lenbeam import Flag, Translator
from lenbeam.backends import Answer, Hypothesis
from lenbeam.translate.call import Call
from lenbeam.translator import plan_for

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
        self.results = [Answer([Hypothesis(each, -1, -1, False)], expected) for each in tokens]
        return self

    def answers(self, first):
        return enumerate(self.results)

    def over(self):
        return True

    def cancel(self):
        pass


def translate(model, texts):
    """The translation of SOURCE by a back end that answers with `texts`, and that back end."""
    plan = plan_for(Translator(model, target="de"), length="norm")
    backend = Scripted(plan.pipeline().codec, texts)
    scripted = replace(plan, substitute=replace(plan.pipeline(), backend=backend))
    return *Call(scripted).translate_all([SOURCE]), backend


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


def test_an_unknown_token_that_is_in_no_word_is_banned_in_a_second_search():
    found, backend = translate("google-t5/t5-small", [f"{GOOD} <unk>", GOOD])
    assert found.text == GOOD
    assert [backend.codec.tokenizer.unknown in each.bans.tokens for each in backend.requests] == [
        False,
        True,
    ]


@pytest.mark.parametrize(("retried", "count"), [(GOOD, 1), (f"{GOOD} ja", 2)])
def test_only_a_new_translation_gets_another_second_look(monkeypatch, retried, count):
    looked_at = []

    def is_unfaithful(_, draft):
        looked_at.append(draft.written)
        yield from ()
        return True

    monkeypatch.setattr("lenbeam.translate.search.decoding.is_unfaithful", is_unfaithful)
    monkeypatch.setattr(
        "lenbeam.translate.quality.checks.meaning_flags", lambda *_: {Flag.UNFAITHFUL}
    )
    found, backend = translate("google-t5/t5-small", [GOOD, retried])
    assert (found.flags, backend.texts, len(looked_at)) == ({Flag.UNFAITHFUL}, [], count)


LONG_SENTENCE = (
    "The committee that the regional government appointed last spring has examined the "
    "responsibilities of the <b>insurance companies</b>, the working conditions in the hospitals, "
    "the training of nurses and midwives, the waiting times for operations and the prices of "
    "medicines, and it has now recommended that the parliament should change the rules on "
    "reimbursement, strengthen the supervisory authorities, increase the subsidies for rural "
    "surgeries, publish the results of every inspection and build a new clinic in Hamburg"
)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "end"), [("de", "."), ("fr", "."), ("fr", "")])
@pytest.mark.parametrize("options", [{}, {"preset": "fast", "max_chars": 2000}])
def test_a_sentence_that_outlasts_the_model_is_translated_in_parts(target, end, options):
    translator, source = Translator("google-t5/t5-small", target=target), LONG_SENTENCE + end
    (whole,) = translator.translate([re.sub("</?b>", "", source)], split=False)
    assert whole.length == 114 and "Hamb" not in whole.text
    (found,) = translator.translate([f"Good morning!\n{source}"], alignment=True, **options)
    assert found.flags == {Flag.LONG_SENTENCE}
    assert re.fullmatch(r".+!\n.*<b>.*</b>.*Hambo?urg.*", found.text)
    assert any("Hamb" in found.text[a:b] for _, (a, b) in found.alignment)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"split": False}, {"min_length": 2, "n_best": 4}])
def test_what_breaks_off_is_flagged_where_the_guards_are_off(options):
    source = re.sub("</?b>", "", LONG_SENTENCE) + "."
    (found,) = Translator("google-t5/t5-small").translate([source], target="fr", **options)
    for each in found, *found.alternatives:
        assert "Hamb" not in each.text and each.flags == {Flag.TOO_SHORT}


def test_a_callers_own_limit_is_no_cause_for_cutting():
    (found,) = Translator("google-t5/t5-small").translate(
        [LONG_SENTENCE + "."], target="de", max_length=60
    )
    assert Flag.LENGTH_CAP in found.flags and Flag.LONG_SENTENCE not in found.flags
