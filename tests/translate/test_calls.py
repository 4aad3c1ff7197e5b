"""What belongs to a call: its pair, its stream of strings, and the Translator's life around it."""

import gc
import itertools
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from lenbeam import ModelError, OptionError, Sampling, SentenceError, Translator
from lenbeam.opening import memo
from lenbeam.translator import plan_for
from tests.support.networks import models
from tests.support.networks.models import SENTENCES

T5 = "google-t5/t5-small"
SHORT = {"max_length": 12}


@pytest.fixture(scope="module")
def translator(tiny_t5):
    return Translator(tiny_t5, target="de", threads=1)


def mappings():
    """Of packed weights."""
    return sorted(line for line in Path("/proc/self/maps").open() if ".packed" in line)


@pytest.mark.parametrize("backend", ["native", "torch", "reference"])
def test_the_pair_belongs_to_the_call(tiny_t5, backend):
    undecided, german, french = (
        Translator(tiny_t5, target=target, backend=backend) for target in (None, "de", "fr")
    )
    texts, options = SENTENCES[:2], {"source": "en", "target": "fr", **SHORT}
    wanted = french.translate(texts, **SHORT)
    assert undecided.pairs == german.pairs == [("en", "de"), ("en", "fr")]
    assert german.translate(texts, **options) == wanted != german.translate(texts, **SHORT)
    assert list(undecided.stream(texts, **options)) == wanted
    assert undecided.submit(texts, **options).result(120) == wanted
    assert undecided.score(texts, texts, target="fr") == french.score(texts, texts)


def test_pairs_with_and_without_a_predictor_share_batches_and_keep_their_results():
    shared, texts = Translator(T5), SENTENCES[:2]
    futures = [shared.submit(texts, target=code, preset="fast") for code in ("de", "fr", "de")]
    german, french, _ = (future.result(120) for future in futures)
    assert german == Translator(T5, target="de").translate(texts, preset="fast")
    assert french == Translator(T5, target="fr").translate(texts, preset="fast")
    assert [each.predicted_length for each in german] == shared.predict_length(texts, target="de")
    unfitted = Translator(T5, predictor=False).translate(texts, target="de")
    assert {each.predicted_length for each in french + unfitted} == {None}


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ({}, "needs a target language: it translates en to de, en to fr"),
        ({"target": "ja"}, "does not translate to 'ja': it translates en to de, en to fr"),
        ({"target": ["de"]}, "target must be one language code"),
    ],
)
@pytest.mark.parametrize("method", ["translate", "stream", "submit", "predict_length"])
def test_a_pair_that_does_not_suit_is_refused_at_once(tiny_t5, method, pair, message):
    with pytest.raises(OptionError, match=message):
        getattr(Translator(tiny_t5), method)(["A house."], **pair)


@pytest.mark.slow
def test_translators_share_weights_and_threads_until_the_last_is_closed(tiny_t5, tmp_path):
    gc.collect()
    folder, before = shutil.copytree(tiny_t5, tmp_path / "model"), mappings()
    with Translator(folder, target="de") as first:
        first.translate(SENTENCES, **SHORT)
        mapped, threads = mappings(), os.listdir("/proc/self/task")  # noqa: PTH208
        with Translator(folder) as second:
            second.translate(SENTENCES, target="fr", **SHORT)
            assert mappings() == mapped != before
            assert set(os.listdir("/proc/self/task")) <= set(threads)  # noqa: PTH208
    assert mappings() == before


def test_closing_refuses_new_calls_and_lets_the_others_end(tiny_t5, translator):
    with Translator(tiny_t5, target="de") as closing:
        future, stream = closing.submit(SENTENCES, **SHORT), closing.stream(SENTENCES, **SHORT)
    closing.close()
    assert future.result(120) == list(stream) == translator.translate(SENTENCES, **SHORT)
    for call in closing.translate, closing.stream, closing.submit, closing.predict_length:
        with pytest.raises(OptionError, match="is closed"):
            call(["A house."])


def test_a_stream_reads_only_so_far_ahead(translator):
    read = []
    lines = (read.append(index) or "house" for index in range(3000))
    found = translator.stream(lines, beam=1, max_length=30, split=False)
    assert not read
    lead = [len(read) - done for done, _ in enumerate(found)]
    assert len(lead) == 3000
    assert max(lead) <= 256 + 2


def test_a_stream_may_be_endless_and_so_may_its_budgets(translator):
    texts, limits = itertools.cycle(SENTENCES[:3]), itertools.cycle([None, 500, 500])
    found = itertools.islice(translator.stream(texts, max_chars=limits, **SHORT), 90)
    assert list(found) == translator.translate(iter(SENTENCES[:3]), **SHORT) * 30


def broken_off():
    yield from SENTENCES[:2]
    raise KeyError("in the caller's code")


@pytest.mark.parametrize(
    ("texts", "options", "error"),
    [
        (broken_off, {}, KeyError),
        (lambda: [*SENTENCES[:2], None, "A"], {}, SentenceError),
        (lambda: [*SENTENCES[:2], "a " * 5000], {"split": False}, SentenceError),
        (lambda: iter(SENTENCES), {"max_chars": [500, 500]}, OptionError),
    ],
)
def test_an_error_in_a_stream_comes_after_the_results_before_it(translator, texts, options, error):
    found = translator.stream(texts(), **options, **SHORT)
    assert [next(found), next(found)] == translator.translate(SENTENCES[:2], **options | SHORT)
    with pytest.raises(error):
        next(found)


@pytest.mark.parametrize(
    "option",
    [
        *({name: "no"} for name in ("split", "isometric", "attention", "allow_unknown")),
        *({"max_chars": value} for value in (b"1", {5: 1}, {5}, "5", True)),
        {"split": 2},
        {"target_lengths": True},
        {"target_lengths": 10**400},
    ],
)
def test_a_value_of_the_wrong_kind(translator, option):
    with pytest.raises(OptionError, match=f"{next(iter(option))}.* must be"):
        translator.translate(["A house."], **option)


@pytest.mark.filterwarnings("error")
def test_values_that_stand_for_plain_ones(translator):
    wanted = translator.translate(["A. B."], split=False, **SHORT)
    for no in 0, None, np.False_:
        assert translator.translate(["A. B."], split=no, isometric=no, **SHORT) == wanted
    assert Sampling(temperature=np.float16(0.5)) == Sampling(temperature=0.5)
    with pytest.raises(TypeError, match=r"^there is no option 'bean'$"):
        translator.translate(["A"], bean=4)


@pytest.mark.parametrize("method", ["translate", "stream"])
@pytest.mark.parametrize(("count", "fault"), [(1, "too few"), (3, "too many"), (None, "too many")])
def test_each_string_has_one_value(translator, method, count, fault):
    limits = itertools.islice(itertools.repeat(500), count)
    with pytest.raises(OptionError, match=f"max_chars .* has {fault}"):
        list(getattr(translator, method)(iter("AB"), max_chars=limits, **SHORT))


@pytest.mark.parametrize("many", [False, True])
def test_spellings_of_a_language_are_not_kept_for_ever(tiny_t5, tmp_path, monkeypatch, many):
    monkeypatch.setattr(memo, "MOST_PAIRS", 3)
    model = shutil.copytree(tiny_t5, tmp_path / "en-de")
    translator = Translator(tmp_path if many else model, source="en")
    for number in range(9):
        assert translator.translate(["A"], target=f"de-x-{number}", max_length=2)
    opened = plan_for(translator).models.open()
    assert len(opened._routes if many else opened._by_pair) <= 3


def test_numpys_integers_count_as_integers(tiny_t5, translator):
    def options(kind):
        return {"beam": kind(64), "n_best": kind(2), "min_length": kind(2), "max_length": kind(9)}

    narrow, texts = Translator(tiny_t5, target="de", threads=np.int8(1)), np.array(SENTENCES[:2])
    found = narrow.translate(texts, max_chars=np.array([127, 127], np.int8), **options(np.int8))
    assert found == translator.translate(SENTENCES[:2], max_chars=127, **options(int))
    one, other = (Sampling(top_k=kind(5), seed=kind(1)) for kind in (np.uint8, int))
    assert narrow.translate(texts, sampling=one) == narrow.translate(texts, sampling=other)


def test_a_pickled_translator_opens_again(tiny_t5, translator, monkeypatch):
    monkeypatch.chdir(tiny_t5.parent)
    pickled = pickle.dumps(Translator(tiny_t5.name, target="de"))
    monkeypatch.chdir("/")
    found = pickle.loads(pickled).translate(SENTENCES, **SHORT)
    assert found == translator.translate(SENTENCES, **SHORT)


@pytest.mark.parametrize("name", ["model", "predictor"])
@pytest.mark.parametrize("path", ["loop", "~no-such-user/x", "a" * 300, "a\0b", ""])
def test_a_path_that_leads_nowhere(tiny_t5, tmp_path, monkeypatch, name, path):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    with pytest.raises((ModelError, OptionError), match=name):
        Translator(**{"model": tiny_t5, name: path})


@pytest.mark.parametrize("key", ["num_layers", "num_decoder_layers"])
def test_a_config_with_fewer_layers_than_the_weights(tiny_t5, tmp_path, key):
    folder = shutil.copytree(tiny_t5, tmp_path / "model")
    kept = Translator(folder)  # Which must not stand in for the changed one.
    models.edit_config(folder, **{key: 1})
    with pytest.raises(ModelError, match="only 1 layers"):
        Translator(folder)
    assert kept.pairs
