"""Scoring and attention: both take a given target in one pass."""

import json
import math
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from lenbeam import OptionError, SentenceError, Translator
from lenbeam.backends.requests import Bans, Prefix, ScoreRequest
from lenbeam.backends.sources import Prompt, expected_length
from lenbeam.translator import plan_for
from tests.support.networks import families, models, toy
from tests.support.networks.models import SENTENCES, SPECS, open_backend
from tests.support.requests import budget_requests, varied_requests


@pytest.mark.parametrize("backend", ["float32", "torch"])
@pytest.mark.parametrize("name", ["t5", "gated", "post-norm", "conv"])
def test_a_score_equals_the_reference_among_searches(backend, name):
    spec = SPECS[name]
    weights = models.random_weights(spec.weight_shapes())
    sources, targets = (models.random_sources(spec, sizes) for sizes in ([1, 20, 7], [9, 3, 1]))
    requests = [
        ScoreRequest(s, spec.start, t, attends=len(t) > 1)
        for s, t in zip(sources, targets, strict=True)
    ]
    requests += [models.request(sources[2]), ScoreRequest(sources[1], 7, [8, 9], (5,))]
    reference = open_backend("reference", spec, weights)
    found, wanted = (
        b.submit(requests).wait() for b in (open_backend(backend, spec, weights), reference)
    )
    models.assert_same_results(found, wanted)
    assert [each.attention is not None for each in found] == [1, 1, 0, 0, 0]
    in_one_pass = models.log_probabilities(reference.model, sources[0], targets[0]).tolist()
    assert found[0].log_probabilities == pytest.approx(in_one_pass, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "additive"])
def test_given_tokens_that_take_several_passes(name):
    spec = replace(SPECS[name], max_target=450)
    weights = models.random_weights(spec.weight_shapes())
    source, target = models.random_sources(spec, [5, 400])
    search = models.request(source, n_best=2, cap=390)
    requests = [ScoreRequest(source, spec.start, target, attends=True)] + [
        replace(search, prefix=Prefix(tuple(token or 5 for token in target[:count]), scored))
        for count, scored in [(384, False), (192, True), (400, False)]
    ]
    requests[2] = replace(requests[2], tables=models.request(source, cap=195).tables, bans=Bans())
    found, wanted = (
        open_backend(each, spec, weights).submit(requests).wait()
        for each in ("float32", "reference")
    )
    models.assert_same_results(found, wanted)


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_scoring_a_decoded_output_gives_back_its_sum(trained, precision):
    translator, sources = (
        Translator(trained("cross-concat"), precision=precision),
        toy.pairs(30, 2)[0],
    )
    found = translator.translate(sources, length="none")
    scores = translator.score(sources, [each.text for each in found])
    assert [s.log_probability for s in scores] == pytest.approx([t.score for t in found], abs=1e-4)
    assert [len(s.tokens) for s in scores] == [each.length for each in found]
    assert scores[0].log_probability == math.fsum(scores[0].log_probabilities)
    assert translator.score(["ka"], ["sun"])[0].log_probability < -3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["marian", "m2m100"])
def test_scores_and_attention_are_those_of_transformers(family, name):
    from transformers import AutoModelForSeq2SeqLM

    model = AutoModelForSeq2SeqLM.from_pretrained(family(name), attn_implementation="eager")
    translator = Translator(family(name), source="en", target="de", precision="float32")
    codec, source = plan_for(translator).pipeline().codec, families.sentences(1)[0]
    (found,) = translator.translate([source], attention=True, split=False)
    (score,) = translator.score([source], [found.text])
    target = codec.target(found.text)
    with torch.no_grad():
        output = model(
            torch.tensor([codec.source(source)]),
            labels=torch.tensor([target]),
            output_attentions=True,
        )
    wanted = output.logits[0].log_softmax(1)[range(len(target)), target][len(codec.frame.forced) :]
    assert score.log_probabilities == pytest.approx(wanted.tolist(), abs=1e-4)
    (attention,) = found.attention
    assert attention.target == codec.target_pieces(target)
    assert attention.weights == pytest.approx(
        output.cross_attentions[-1][0].mean(0).numpy(), abs=1e-5
    )


def test_attention_is_for_each_sentence_and_changes_nothing(tiny_t5):
    translator, texts = Translator(tiny_t5, target="de"), [" ".join(SENTENCES[:2]), ""]
    plain, found = (translator.translate(texts, max_length=5, attention=a) for a in (False, True))
    assert [(t.text, t.score) for t in plain] == [(t.text, t.score) for t in found]
    assert [len(each.attention) for each in plain + found] == [0, 0, 2, 0]
    for each in found[0].attention:
        assert np.shape(each.weights) == (len(each.target), len(each.source))
        assert np.sum(each.weights, axis=1) == pytest.approx(1, abs=1e-5)


def test_bad_pairs(trained):
    translator = Translator(trained("cross-concat"))
    with pytest.raises(OptionError, match="2 sources and 1 targets"):
        translator.score(["ka", "lo"], ["one"])
    with pytest.raises(SentenceError, match=r"line 2 .* a target of 51 tokens"):
        translator.score(["ka", "lo"], ["one", "two " * 50])


def test_the_score_command(lenbeam, trained, tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfka lo\r\n\r\nmi")
    (tmp_path / "b").write_text("one two\n\nsun\n")
    arguments = (
        "score",
        "--model",
        trained("cross-concat"),
        "--source",
        tmp_path / "a",
        "--target",
        tmp_path / "b",
    )
    wanted = Translator(trained("cross-concat")).score(["ka lo", "", "mi"], ["one two", "", "sun"])
    assert lenbeam(*arguments).stdout.decode().split() == [
        f"{s.log_probability:.4f}" for s in wanted
    ]
    records = list(map(json.loads, lenbeam(*arguments, "--json").stdout.splitlines()))
    assert [each["tokens"] for each in records] == [list(each.tokens) for each in wanted]


def test_the_attention_command(lenbeam, trained, tmp_path):
    arguments = "attention", "--model", trained("cross-concat"), "-o"
    assert (
        lenbeam(*arguments, tmp_path / "a.svg", stdin=b"ka lo\n\nmi\n").stdout == b"one two\nred\n"
    )
    assert {"▁ka", "▁red"} < set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    for name, text in ("a.pdf", b"ka"), ("b.png", b"ka\n" * 11), ("b.png", b""):
        assert lenbeam(*arguments, tmp_path / name, stdin=text).returncode == 2
    assert len(list(tmp_path.iterdir())) == 1


def test_tokens_stay_text_in_a_picture():
    from lenbeam import Attention
    from lenbeam.evaluation.attention import draw_attention

    sentences = [Attention(("$\\frac$", "<b>&"), ("\x01",), ((0.5, 0.5),))]
    texts = set(ElementTree.fromstring(draw_attention(sentences, "svg")).itertext())
    assert {"$\\frac$", "<b>&", "\\x01"} < texts
    assert draw_attention(sentences, "png").startswith(b"\x89PNG")


@pytest.mark.parametrize("backend", ["reference", "float32", "torch"])
def test_a_hypothesis_carries_the_sum_that_a_score_gives(backend):
    """Whatever a policy, a budget or a prefix did to its score."""
    spec = models.T5_LIKE
    engine = models.open_backend(backend, spec, models.random_weights(spec.weight_shapes()))
    searches = [*varied_requests(spec)[1:4], *budget_requests(spec)]
    searches.append(replace(searches[-1], prefix=Prefix((9, 11), scored=True)))
    searches = [replace(each, bans=Bans()) for each in searches]
    for search, answer in zip(searches, engine.submit(searches).wait(), strict=True):
        assert answer.hypotheses
        targets = [found.whole(spec.eos) for found in answer.hypotheses]
        scores = engine.submit([ScoreRequest(search.source, search.start, t) for t in targets])
        sums = [sum(each.log_probabilities) for each in scores.wait()]
        carried = [found.log_probability for found in answer.hypotheses]
        assert carried == pytest.approx(sums, abs=1e-4, rel=1e-5)


@pytest.mark.parametrize("backend", ["reference", "float32", "torch"])
def test_a_prompt_is_read_as_its_tokens_and_reports_its_own_expected_length(backend):
    spec = models.T5_LIKE
    engine = models.open_backend(backend, spec, models.random_weights(spec.weight_shapes()))
    text = models.request([5, 6, 7, 8])
    prompt = replace(text, source=Prompt(text.source, expected_length=2))
    assert (len(prompt.source), expected_length(prompt.source)) == (4, 2)
    assert expected_length(text.source) == 4
    models.assert_same_results(engine.submit([prompt]).wait(), engine.submit([text]).wait())
