"""The recurrent model, a vocabulary of words, and the replacement of unknown ones."""

import itertools
import random
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import Flag, LenbeamError, OptionError, Translator
from lenbeam.backends.requests import ScoreRequest
from lenbeam.length import Predicted
from lenbeam.text.dictionary import read_dictionary
from lenbeam.tokenizers.words import WordTokenizer, commonest_words
from lenbeam.training.config import read_config
from lenbeam.training.run import train
from tests.support.networks import models, toy
from tests.support.networks.models import open_backend
from tests.support.networks.recurrent import KINDS, PLAIN, variant, weights_for
from tests.support.requests import sampling_requests


@pytest.mark.parametrize("index", range(len(KINDS)), ids=map("-".join, KINDS))
def test_the_torch_back_end_equals_the_reference(index):
    spec = variant(index)
    sources = models.random_sources(spec, range(1, 23))
    policy = {"policy": Predicted(5), "length": None if spec.length_head else 4}
    requests = [models.request(s, n_best=2, cap=2 + len(s) % 7, **policy) for s in sources]
    requests += [ScoreRequest(s, spec.start, s[:3], attends=spec.attends()) for s in sources[:4]]
    requests += sampling_requests(spec)[:2]
    backends = (open_backend(name, spec, weights_for(spec)) for name in ("torch", "reference"))
    models.assert_same_results(*(each.submit(requests).wait() for each in backends))


@pytest.mark.parametrize("kind", ["dot", "bilinear", "mlp"])
def test_two_steps_by_the_formulas(kind):
    spec, source = replace(PLAIN, attention=kind), [5, 6, 7]
    weights = weights_for(spec)
    w = {name: torch.tensor(array) for name, array in weights.items()}

    def cell(name, ending, x, h):
        ih, hh = (
            w[f"{name}.weight_{p}{ending}"] @ v + w[f"{name}.bias_{p}{ending}"]
            for p, v in (("ih", x), ("hh", h))
        )
        return (ih + hh).tanh()

    def run(ending, tokens):
        def step(h, token):
            return cell("encoder.layers.0", ending, w["embedding.weight"][token], h)

        return torch.stack(list(itertools.accumulate(tokens, step, initial=torch.zeros(6)))[1:])

    def linear(name, *parts):
        return w[f"{name}.weight"] @ torch.cat(parts) + w[f"{name}.bias"]

    forward, backward = run("_l0", source), run("_l0_reverse", source[::-1])
    annotations = torch.cat([forward, backward.flip(0)], dim=1)
    h, context = (
        linear("decoder.layers.0.bridge", forward[-1], backward[-1]).tanh(),
        torch.zeros(12),
    )
    (found,) = (
        open_backend("reference", spec, weights)
        .submit([ScoreRequest(source, spec.start, [8, 9], attends=True)])
        .wait()
    )
    for step, (last, token) in enumerate([(3, 8), (8, 9)]):
        h = cell("decoder.layers.0.cell", "", torch.cat([w["embedding.weight"][last], context]), h)
        keys = annotations if kind == "dot" else annotations @ w["decoder.attention.key.weight"].T
        scores = keys @ h
        if kind == "mlp":
            inner = (keys + w["decoder.attention.query.weight"] @ h).tanh()
            scores = inner @ w["decoder.attention.score.weight"][0]
        context = scores.softmax(0) @ annotations
        logits = (
            w["embedding.weight"] @ linear("decoder.out", h, context).tanh()
            + w["decoder.output_bias"]
        )
        assert found.attention[step] == pytest.approx(scores.softmax(0).numpy(), abs=1e-5)
        assert found.log_probabilities[step] == pytest.approx(
            logits.log_softmax(0)[token].item(), abs=1e-5
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "model", "precision"),
    [
        ("cross-concat", {"cell": "lstm", "attention": "mlp", "head": "conv"}, "bfloat16"),
        ("length-only", {"cell": "tanh", "bidirectional": False}, "float32"),
        ("baseline", {"attention": "none", "decoder_layers": 2}, "float32"),
    ],
)
def test_every_weight_learns_and_a_run_resumes(tmp_path, variant, model, precision):
    from lenbeam.training.checkpoints import Checkpoints, read_checkpoint

    for steps in (2, 4):
        settings = {"steps": steps, "precision": precision}
        train(
            read_config(
                toy.write_config(
                    tmp_path, variant, {"architecture": "recurrent"} | model, **settings
                )
            )
        )
    before, after = (read_checkpoint(path)[1] for path in Checkpoints(tmp_path / "run").paths()[1:])
    assert not [
        name for name in before if name.startswith("model.") and (before[name] == after[name]).all()
    ]


@pytest.fixture(scope="module")
def word_model(tmp_path_factory):
    """Each name comes once, so it is unknown, and stands for itself."""
    folder, chance = tmp_path_factory.mktemp("words"), random.Random(0)
    settings = {"steps": 250, "validate_every": 250, "checkpoint_every": 250, "dropout": 0}
    config = toy.write_config(
        folder, "baseline", {"architecture": "recurrent"}, "words", **settings
    )
    sources = [
        chance.sample(["ka", "lo", "mi", f"Name{n}"], chance.randint(1, 4)) for n in range(900)
    ]
    (folder / "train.xx").write_text("\n".join(map(" ".join, sources)))
    (folder / "train.en").write_text(
        "\n".join(" ".join(toy.WORDS.get(w, w) for w in s) for s in sources)
    )
    train(read_config(config))
    return folder / "run"


@pytest.mark.slow
def test_unknown_words_are_copied_or_looked_up(word_model, lenbeam, tmp_path):
    translator, lines = Translator(word_model), ["ka Hund lo", "Katze mi", "mi ka"]

    def texts(**options):
        return [each.text for each in translator.translate(lines, **options)]

    assert "<unk>" not in "".join(texts())
    assert texts(allow_unknown=True) == ["one <unk> two", "<unk> red", "red one"]
    assert texts(replace_unknown=True) == ["one Hund two", "Katze red", "red one"]
    assert texts(replace_unknown={"hund": "big dog"}) == ["one big dog two", "Katze red", "red one"]
    (found,) = translator.translate(["ka {count} lo"], replace_unknown=True)
    assert (found.text, Flag.SPAN_GUESSED in found.flags) == ("one {count} two", False)
    (found,) = translator.translate(["ka € lo"], replace_unknown=True)
    assert (found.text, found.flags) == ("one € two", set())
    (found,) = translator.translate(["ka {count} Hund"], allow_unknown=True)
    assert found.text.count("<unk>") == 2 and "{count}" in found.text
    assert Translator(word_model, precision="bfloat16").translate(["mi ka"])[0].text == "red one"
    (path := tmp_path / "words.tsv").write_bytes(
        b"\xef\xbb\xbfKatze cat\r\n\r\nKatze\tkitten\r\nHund\tbig dog"
    )
    done = lenbeam(
        "translate", "--model", word_model, "--dictionary", path, stdin="\n".join(lines).encode()
    )
    assert done.stdout == b"one big dog two\ncat red\nred one\n"


@pytest.mark.parametrize("line", ["Hund", "ein Hund\ta dog", "a b c", "a\tb\tc", "Hund\t"])
def test_a_malformed_dictionary_line_is_named(tmp_path, line):
    (path := tmp_path / "words.tsv").write_text(f"Katze\tcat\n{line}\n")
    with pytest.raises(LenbeamError, match=r"words\.tsv, line 2"):
        read_dictionary(path)


def test_what_does_not_go_together(word_model, tiny_t5, tmp_path):
    with pytest.raises(OptionError, match="a vocabulary of words"):
        Translator(tiny_t5, target="de").translate(["a"], replace_unknown=True)
    with pytest.raises(OptionError, match="recurrent model runs on the torch back end"):
        Translator(word_model, backend="native")
    with pytest.raises(OptionError, match=r'line \d+: model.cell needs architecture = "recurrent"'):
        read_config(toy.write_config(tmp_path, model={"cell": "gru"}))


@given(st.text("ab1 -'.,\"(é", max_size=20))
def test_known_words_come_back_as_they_were(text):
    words = commonest_words([text] * 2, 100)
    tokenizer = WordTokenizer(words, words)
    assert tokenizer.decode(tokenizer.encode(text)) == " ".join(text.split())
