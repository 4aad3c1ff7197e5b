"""A sentence that repeats is translated once, and plain text's shorter ways change nothing."""

import itertools
import math
import random
import shutil

import pytest

from lenbeam import Sampling, SentenceError, Translator
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.driver import repeats
from lenbeam.text import segments, sentences
from lenbeam.text.inline.grammar import PLAIN_TEXT
from lenbeam.text.readable import Reader
from tests.support.networks.models import SENTENCES, edit_weights
from tests.support.serving import save_students

OPTIONS = {"max_length": 8, "beam": 2}
LINES = [f"The house number {number} is small." for number in range(5)]


@pytest.fixture
def searches(monkeypatch):
    seen, submit = [], NativeBackend.submit

    def counted(self, requests, **options):
        seen.extend(each for each in requests if each.kind == "search")
        return submit(self, requests, **options)

    monkeypatch.setattr(NativeBackend, "submit", counted)
    return seen


@pytest.fixture(scope="module")
def translator(tiny_t5):
    translator = Translator(tiny_t5, target="de", threads=1)
    translator.translate(LINES[:1], **OPTIONS)
    return translator


@pytest.mark.parametrize("options", [{}, {"split": False}, {"max_chars": 12}, {"n_best": 2}])
@pytest.mark.parametrize("method", ["translate", "stream", "submit"])
def test_repeats_cost_no_search_in_any_part_of_a_call(translator, searches, method, options):
    once = translator.translate(LINES, **OPTIONS, **options)
    needed = len(searches)
    found = getattr(translator, method)(LINES * 150, **OPTIONS, **options)
    assert list(found.result() if method == "submit" else found) == once * 150
    assert len(searches) == 2 * needed


def test_a_sentence_is_shared_between_lines_and_paragraphs(translator, searches):
    first, second = translator.translate(LINES[:2], **OPTIONS)
    needed = len(searches)
    found = translator.translate([" ".join(LINES[:2]), LINES[1], f"  {LINES[0]}\n"], **OPTIONS)
    assert [each.text for each in found] == [
        f"{first.text} {second.text}",
        second.text,
        f"  {first.text}\n",
    ]
    assert len(searches) == 2 * needed


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"max_chars": 12}])
def test_repeats_cost_no_search_through_english(tmp_path, searches, options):
    translator = Translator(save_students(tmp_path, "de-en", "en-it"), source="de", target="it")
    once = translator.translate(LINES, **OPTIONS, **options)  # It finds the heads too.
    searches.clear()
    translator.translate(LINES, **OPTIONS, **options)
    needed = len(searches)
    assert translator.translate(LINES * 3, **OPTIONS, **options) == once * 3
    assert len(searches) == 2 * needed


@pytest.mark.slow
@pytest.mark.parametrize("method", ["translate", "stream", "submit"])
def test_a_search_that_fails_is_blamed_on_its_first_string(tiny_t5, tmp_path, method):
    model = shutil.copytree(tiny_t5, tmp_path / "model")
    edit_weights(model, lambda weights: weights["decoder.final_layer_norm.weight"].put(3, math.nan))
    call = getattr(Translator(model, target="de", threads=1), method)
    with pytest.raises(SentenceError, match="NaN") as caught:
        found = call(["", *LINES[:1] * 600], **OPTIONS)
        list(found.result(60) if method == "submit" else found)
    assert caught.value.index == 1


def test_a_string_keeps_its_own_length_and_its_own_draws(translator):
    options = {"length": "predicted", "split": False, "max_length": 30}
    both = translator.translate(LINES[:1] * 2, target_lengths=[2, 20], **options)
    assert both == [
        translator.translate(LINES[:1], target_lengths=n, **options)[0] for n in (2, 20)
    ]
    drawn = translator.translate(LINES[:1] * 8, sampling=Sampling(temperature=5), max_length=8)
    assert len({each.text for each in drawn}) > 1


def test_only_so_many_are_remembered(translator, searches, monkeypatch):
    monkeypatch.setattr(repeats, "REMEMBERED", 2)
    texts = [f"Line {number}" for number in range(600)]
    found = list(translator.stream(texts * 2, split=False, max_length=2, beam=1))
    assert found[:600] == found[600:] and len(searches) == 1200


def test_an_error_leaves_no_repeat_waiting(translator):
    stream = translator.stream([*LINES * 20, "house " * 3000, *LINES * 20], split=False, **OPTIONS)
    assert len(list(itertools.islice(stream, 100))) == 100
    with pytest.raises(SentenceError, match="tokens") as caught:
        next(stream)
    assert caught.value.index == 100


def test_a_batch_is_tokenised_as_its_strings_are_alone(translator):
    texts = [f"{number}: {text}" for number in range(9) for text in SENTENCES]
    alone = [translator.translate([text], **OPTIONS)[0] for text in texts]
    assert translator.translate(texts, **OPTIONS) == alone


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "de"])
def test_the_shorter_way_cuts_as_the_long_one_does(monkeypatch, language):
    chance, reader = random.Random(0), Reader(lambda character: character not in "~\u4e2d")
    parts = [
        *["word", "The", " ", " "] * 8,
        *'.?!"(),-*#<>%~`\t\n\r\u00a0\u4e2d\u00e9',
        "Dr.",
        "%s",
    ]
    texts = ["".join(chance.choices(parts, k=chance.randint(1, 9))) for _ in range(3000)]

    def cut():
        return [segments.by_sentence(text, language, reader, lambda _: 0) for text in texts]

    is_plain = segments._is_one_plain_sentence
    assert sum(is_plain(text, language, PLAIN_TEXT, reader) for text in texts) > 200
    short = cut()
    monkeypatch.setattr(segments, "_is_one_plain_sentence", lambda *_: False)
    monkeypatch.setattr(sentences, "_INNER_MARK", sentences.pattern(""))
    assert short == cut()
