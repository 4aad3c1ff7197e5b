"""The pruning of the fast preset."""

import functools
import random
from dataclasses import replace

import pytest

from lenbeam import ModelError, OptionError, Translator, _native
from lenbeam.backends.requests import Pruning
from lenbeam.length import NoPenalty
from lenbeam.models.predictor import SHIPPED, Predictor
from tests.support.networks import models
from tests.support.networks.models import (
    SENTENCES,
    SPECS,
    open_backend,
    random_sources,
    random_weights,
    request,
)
from tests.support.requests import fast_requests

T5 = "google-t5/t5-small"


def sketched(name, spec, share=0.6, **options):
    weights = random_weights(spec.weight_shapes())
    return open_backend(name, spec, weights, models.with_sketch(spec, share=share), **options)


@functools.cache
def reference_answers(name):
    """They are the same for every instruction set."""
    return sketched("reference", SPECS[name]).submit(fast_requests(SPECS[name])).wait()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "gated", "post-norm"])
def test_each_shortcut_equals_the_reference_and_changes_the_search(isa, name):
    engine, requests = sketched("float32", SPECS[name]), fast_requests(SPECS[name])
    found = engine.submit(requests).wait()
    models.assert_same_results(found, reference_answers(name))
    plain = engine.submit([replace(each, pruning=Pruning()) for each in requests]).wait()
    for first in range(0, len(requests), 3):
        assert found[first : first + 3] != plain[first : first + 3]


def test_rescoring_every_token_gives_the_plain_scores_in_int8(isa):
    spec = replace(models.T5_LIKE, vocabulary=100)
    engine = sketched("int8", spec, share=1)
    plain = [request(s, n_best=4, policy=NoPenalty()) for s in random_sources(spec, [3, 20])]
    both = [replace(each, pruning=Pruning(rescored=100)) for each in plain]
    models.assert_same_results(engine.submit(both).wait(), engine.submit(plain).wait())


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_order_batch_and_threads_change_no_bit(isa, precision):
    spec = models.T5_LIKE
    requests = 3 * [*fast_requests(spec), *map(request, random_sources(spec, [4, 11]))]
    single = sketched(precision, spec, threads=1)
    alone = [single.submit([each]).wait()[0] for each in requests]
    for threads in (2, 3):
        engine = sketched(precision, spec, threads=threads)
        order = random.Random(threads).sample(range(len(requests)), len(requests))
        assert engine.submit([requests[i] for i in order]).wait() == [alone[i] for i in order]
        # With nothing else to do, the threads share each sentence.
        assert [engine.submit([each]).wait()[0] for each in requests] == alone


@pytest.mark.slow
def test_it_does_less_work_and_keeps_names():
    translator = Translator(T5, target="de")
    names = ["Okonkwo-Brandvik", "Xiuhtecuhtli", "Przybyszewski"]
    texts = [f"The mayor thanked {name} for the new bridge." for name in names]

    translator.translate(texts[:1])  # The first call looks for the heads that align.

    def work(preset):
        def so_far():
            return sum(count for _, count in _native.stages().values())

        before, found = so_far(), translator.translate(texts, preset=preset)
        assert all(name in each.text for name, each in zip(names, found, strict=True))
        return so_far() - before

    assert work("fast") < 0.7 * work("exact")


@pytest.mark.slow
@pytest.mark.parametrize("steering", [{"min_length": 25}, {"target_lengths": [25]}])
def test_a_search_that_is_steered_to_a_length_is_exact(steering):
    translator, texts = Translator(T5, target="de"), ["Where is the station?"]
    found = translator.translate(texts, preset="fast", **steering)
    assert found == translator.translate(texts, **steering)


def test_it_needs_no_predictor_and_still_gives_a_list(tiny_t5):
    options = {"preset": "fast", "max_length": 12, "split": False}
    native = Translator(tiny_t5, target="de", precision="float32")
    reference = Translator(tiny_t5, target="de", backend="reference")
    assert [t.text for t in native.translate(SENTENCES, **options)] == [
        t.text for t in reference.translate(SENTENCES, **options)
    ]
    assert len(native.translate(SENTENCES[:1], n_best=4, **options)[0].alternatives) == 3


def test_what_cannot_be_fast_is_refused(tiny_t5):
    with pytest.raises(OptionError, match="preset must be one of exact, fast"):
        Translator(tiny_t5, target="de").translate(["A house."], preset="faster")


@pytest.mark.parametrize("part", ["down", "ranked"])
def test_a_sketch_of_the_wrong_shape_is_refused(tmp_path, part):
    whole = Predictor.read(SHIPPED / "t5-small.en-de.safetensors")
    sketch = whole.sketch._replace(**{part: getattr(whole.sketch, part)[1:]})
    replace(whole, sketch=sketch).write(tmp_path / "p")
    with pytest.raises(ModelError, match="its sketch has the wrong shape"):
        Translator(T5, target="de", predictor=tmp_path / "p")
