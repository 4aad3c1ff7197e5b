"""The drop-in replacement against CTranslate2."""

import functools
import random
import shutil
import sys
import time
import weakref
from collections import Counter

import ctranslate2 as theirs
import pytest
from ctranslate2.converters import TransformersConverter

import lenbeam
from lenbeam import LenbeamError, ModelError, OptionError, SentenceError
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.requests import ScoreRequest
from lenbeam.compat import ctranslate2 as ours
from lenbeam.models.loading import load_checkpoint
from tests.support.networks import families
from tests.support.networks.converted import SAMPLES
from tests.support.networks.converted_results import ALONE, assert_same, assert_same_scores

# CTranslate2 cannot convert a Marian model with two vocabularies.
NAMES = [name for name in families.NAMES if name != "marian-separate"]
SHORT = {"max_decoding_length": 20}


@pytest.fixture(scope="module")
def converted(family, tmp_path_factory):
    @functools.cache
    def get(name, quantization=None):
        folder = tmp_path_factory.mktemp("converted") / name
        source = shutil.copytree(family(name), folder.with_name("source"))
        if name == "mbart50":  # The converter tells it from the older mBART by this alone.
            families.edit_config(source, tokenizer_class="MBart50Tokenizer")
        if name.startswith("mbart"):
            families.edit_config(source, normalize_before=True)
        return TransformersConverter(str(source)).convert(str(folder), quantization=quantization)

    return get


def tokens(family, name, count=5):
    """Sources, and target prefixes."""
    tokenizer = families.open_tokenizer(family(name), name)
    sources = [
        tokenizer.convert_ids_to_tokens(tokenizer.encode(text))
        for text in families.sentences(count)
    ]
    tags = tokenizer.convert_ids_to_tokens([*families.target_options(tokenizer, name).values()])
    return sources, [tags] * count


@pytest.fixture(scope="module")
def trio(family, converted):
    folder = converted("marian")
    return theirs.Translator(folder), ours.Translator(folder), tokens(family, "marian")[0]


def random_options(chance, common):
    beam, patience = chance.choice([1, 2, 2, 4, 5]), chance.choice([1, 1, 0.5, 2.5])
    choices = {
        "length_penalty": chance.choice([0, 0.6, 2]),
        "repetition_penalty": chance.choice([0.7, 1.3, 2.5]),
        "no_repeat_ngram_size": chance.randint(1, 3),
        "disable_unk": True,
        "suppress_sequences": [chance.choices(common, k=chance.randint(1, 3)) for _ in range(4)],
        "return_end_token": True,
        "return_attention": True,
        "min_decoding_length": chance.randint(0, 5),
    }
    options = {name: value for name, value in choices.items() if chance.random() < 0.45}
    if beam > 1:
        options |= {"patience": patience, "num_hypotheses": chance.randint(1, int(beam * patience))}
    longest = chance.choice([8, 14, 30])
    return options | {"beam_size": beam, "max_decoding_length": longest, "return_scores": True}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_random_options_give_the_same_tokens_and_scores(family, converted, name):
    original = theirs.Translator(converted(name), intra_threads=1)
    drop_ins = ours.Translator(converted(name)), ours.Translator(family(name))
    (sources, tags), chance = tokens(family, name), random.Random(name)
    plain = original.translate_batch(sources, tags, **SHORT)
    common = sorted({token for each in plain for token in each.hypotheses[0][1:]})
    assert len({len(each.hypotheses[0]) for each in plain}) > 1
    for _ in range(20):
        options = random_options(chance, common)
        prefixes = [tag + chance.choices(common, k=chance.choice([0, 0, 1, 3])) for tag in tags]
        # One at a time, since there an empty prefix behaves otherwise beside one that is not.
        wanted = [
            original.translate_batch([s], [p], **options)[0]
            for s, p in zip(sources, prefixes, strict=True)
        ]
        for translator in drop_ins:
            assert_same(
                translator.translate_batch(sources, prefixes, **options),
                wanted,
                str((options, prefixes)),
            )
    targets = [tag + chance.choices(common, k=size) for size, tag in enumerate(tags)]
    for translator in drop_ins:
        assert_same_scores(
            translator.score_batch(sources, targets), original.score_batch(sources, targets)
        )


@pytest.mark.parametrize("quantization", ["int8", "float16", "bfloat16", "int16", "int8_float16"])
def test_quantised_folders(family, converted, quantization):
    folder, (sources, _) = converted("marian", quantization), tokens(family, "marian")
    found, wanted = (
        each.Translator(folder, compute_type="float32").translate_batch(
            sources, return_scores=True, **SHORT
        )
        for each in (ours, theirs)
    )
    assert_same(found, wanted)
    default = "int8_float32" if "int8" in quantization else "float32"
    assert ours.Translator(folder).compute_type == default


def test_empty_and_unknown_and_overlong_input(trio):
    original, fast, sources = trio
    given, prefixes = (
        [[], ["no such token", "</s>"], [], sources[0]],
        [None, [], sources[1][:2], None],
    )
    options = SHORT | ALONE | {"num_hypotheses": 2, "return_scores": True, "return_attention": True}
    assert_same(*(each.translate_batch(given, prefixes, **options) for each in (fast, original)))
    assert_same_scores(*(each.score_batch(given, sources[:4]) for each in (fast, original)))
    assert_same_scores(*(each.score_batch(sources, sources, offset=2) for each in (fast, original)))
    assert fast.translate_batch([]) == []
    blank = [["</s>"], ["<s>"], ["<s>", "</s>"], ["</s>", "</s>"], ["</s>", "tag"]]
    assert_same(*(each.translate_batch(blank, **options) for each in (fast, original)))
    with pytest.warns(UserWarning, match="was cut to"):
        assert_same(
            *(t.translate_batch(sources, max_input_length=3, **options) for t in (fast, original))
        )
        assert_same_scores(
            *(t.score_batch(sources, sources, max_input_length=3) for t in (fast, original))
        )


def test_asynchronous_and_iterable(trio):
    original, fast, sources = trio
    wanted = original.translate_batch(sources, **SHORT)
    pending = fast.translate_batch(sources, asynchronous=True, max_batch_size=2, **SHORT)
    assert_same([each.result() for each in pending], wanted)
    assert all(each.done() for each in pending)
    assert_same(list(fast.translate_iterable(iter(sources), **SHORT)), wanted)
    endless = fast.translate_iterable(iter(lambda: sources[0], None), **SHORT)
    assert next(endless).hypotheses == wanted[0].hypotheses
    scores = original.score_batch(sources, sources)
    assert_same_scores(list(fast.score_iterable(sources, sources)), scores)
    assert_same_scores(
        [r.result() for r in fast.score_batch(sources, sources, asynchronous=True)], scores
    )


@pytest.mark.parametrize("options", [{}, {"return_log_prob": True}, {"max_decoding_length": 3}])
@pytest.mark.parametrize("prefix", [0, 2])
def test_generate_tokens(trio, options, prefix):
    original, fast, sources = trio
    found, wanted = (
        list(each.generate_tokens(sources[0], sources[1][:prefix] or None, **SHORT | options))
        for each in (fast, original)
    )
    for name in ("step", "batch_id", "token_id", "hypothesis_id", "token", "is_last", "log_prob"):
        assert [getattr(x, name) for x in found] == pytest.approx(
            [getattr(x, name) for x in wanted], abs=1e-4
        )


@pytest.mark.parametrize("options", [{}, {"with_scores": True, "num_hypotheses": 2}])
def test_translate_file(trio, tmp_path, options):
    original, fast, sources = trio
    lines = [" ".join(source) for source in [*sources, [], sources[0]]]
    (tmp_path / "clean").write_text("\n".join(lines) + "\n")
    (tmp_path / "saved").write_text("\r\n".join(lines), "utf-8-sig", newline="")
    wanted = original.translate_file(f"{tmp_path}/clean", f"{tmp_path}/theirs", **SHORT | options)
    found = fast.translate_file(tmp_path / "saved", tmp_path / "ours", **SHORT | options)
    assert (found.num_tokens, found.num_examples) == (wanted.num_tokens, wanted.num_examples)
    written = ((tmp_path / name).read_text().split("\n") for name in ("ours", "theirs"))
    for line, right in zip(*written, strict=True):
        (*score, text), (*right_score, right_text) = line.split(" ||| "), right.split(" ||| ")
        assert text == right_text
        assert list(map(float, score)) == pytest.approx(list(map(float, right_score)), abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"with_tokens_score": True, "offset": 2}])
def test_score_file(trio, tmp_path, options):
    original, fast, sources = trio
    lines = [" ".join(source) for source in [*sources, [], sources[0]]]
    (tmp_path / "source").write_text("\n".join(lines) + "\n")
    (tmp_path / "target").write_text("\n".join(lines[::-1]) + "\n")

    def scored(translator):
        paths = [str(tmp_path / name) for name in ("source", "target", "scores")]
        stats = translator.score_file(*paths, **options)
        words = (tmp_path / "scores").read_text().replace("\n", " \n ").split(" ")
        numbers = [
            float(word) if word.strip("-e.0123456789") == "" != word.strip("-e.") else word
            for word in words
        ]
        return [stats.num_tokens, stats.num_examples, *numbers]

    assert scored(fast) == pytest.approx(scored(original), abs=1e-4)


def test_unknown_tokens_are_replaced_however_it_is_called():
    folder, sources = str(SAMPLES / "1.20.1"), [list("abXc"), list("YhgZ"), list("hXfeZdc")]
    original, fast = (each.Translator(folder, compute_type="float32") for each in (theirs, ours))
    options = SHORT | ALONE | {"num_hypotheses": 4, "beam_size": 4, "min_decoding_length": 5}
    wanted = original.translate_batch(sources, replace_unknowns=True, **options)
    assert "<unk>" in str(fast.translate_batch(sources, **options))
    assert "<unk>" not in str(wanted)
    options["replace_unknowns"] = True
    assert_same(fast.translate_batch(sources, **options), wanted)
    assert_same(list(fast.translate_iterable(sources, **options)), wanted)
    pending = fast.translate_batch(sources, asynchronous=True, **options)
    assert_same([each.result() for each in pending], wanted)


def test_the_calls_of_an_nllb_server(family, converted):
    """Tuples, a source with no EOS, a ban on the forced tag, and unloading between requests."""
    (source, *_), (tag, *_) = tokens(family, "nllb")
    options = {"sampling_temperature": 0, "no_repeat_ngram_size": 3, "max_decoding_length": 40}

    def serve(module):
        translator = module.Translator(converted("nllb"), "cpu", inter_threads=2)

        def translate():
            steps = translator.generate_tokens(
                tuple(source[:-1]), tuple(tag), suppress_sequences=(tuple(tag),), **options
            )
            return [step.token_id for step in steps if not step.is_last]

        translator.unload_model(to_cpu=True)
        yield translator.model_is_loaded, translate()
        while getattr(translator, "num_active_batches", 0):  # CTranslate2 would not unload yet.
            time.sleep(0.01)
        translator.unload_model(to_cpu=False)
        with pytest.raises(RuntimeError, match="unloaded"):
            translate()
        yield translator.model_is_loaded
        translator.load_model(keep_cache=False)
        yield translator.model_is_loaded, translate()

    assert list(serve(ours)) == list(serve(theirs))


def test_unloading_frees_the_model_once_its_calls_have_ended(trio, converted):
    translator, sources = ours.Translator(converted("marian")), trio[2]
    backend = weakref.ref(translator._loaded.backend)
    under_way = translator.translate_iterable(sources, **SHORT)
    translator.unload_model()
    assert_same(list(under_way), trio[0].translate_batch(sources, **SHORT))
    assert backend() is None


def test_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", theirs)  # So that it is put back.
    with pytest.warns(UserWarning, match="imported already"):
        ours.install()
    del sys.modules["ctranslate2"]
    ours.install()
    import ctranslate2

    assert ctranslate2.Translator is ours.Translator
    assert ctranslate2.__version__.split(".")[:2] == theirs.__version__.split(".")[:2]


def test_a_bad_line_leaves_the_output_as_it_was(trio, tmp_path):
    (path := tmp_path / "text").write_text(content := "a\n" + "a " * 70)
    with pytest.raises(LenbeamError, match="text, line 2: has 70 tokens"):
        trio[1].translate_file(path, path, **SHORT)
    assert path.read_text() == content


@pytest.mark.parametrize(
    "options",
    [
        {"sampling_topk": 5},
        {"coverage_penalty": 0.2},
        {"return_alternatives": True},
        {"callback": print},
        {"end_token": "a"},
        {"beam_size": 0},
        {"num_hypotheses": 3},
        {"patience": -1},
        {"suppress_sequences": [["no such token"]]},
    ],
)
def test_an_option_that_is_lacking_or_wrong_is_named(trio, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        trio[1].translate_batch(trio[2], **options)


def test_other_bad_calls(trio, family, converted):
    with pytest.raises(OptionError, match="a list of tokens"):
        trio[1].translate_batch(["The house."])
    with pytest.raises(SentenceError, match="has no target"):
        trio[1].translate_batch(trio[2], [["a"]])
    with pytest.raises(SentenceError, match="target language"):
        ours.Translator(family("mbart")).translate_batch([["a"]])
    with pytest.warns(UserWarning, match="no target language"):
        ours.Translator(family("nllb")).translate_batch([["a"]], **SHORT)
    with pytest.raises(OptionError, match="compute_type"):
        ours.Translator(family("mbart"), compute_type="float16")
    for folder in converted("marian"), SAMPLES / "1.20.1":
        with pytest.raises(ModelError, match="is a CTranslate2 folder"):
            lenbeam.Translator(folder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "truncated or damaged"),
        (lambda data: data[:-9], "truncated or damaged"),
        (lambda data: data[: len(data) // 2], "truncated or damaged"),
        (lambda data: data + b"\0", "past its end"),
        (lambda data: b"version https://git-lfs", "is damaged, or has the format version"),
        (
            lambda data: data.replace(b"TransformerSpec", b"TransformerSpeX"),
            "not an encoder-decoder",
        ),
        (
            lambda data: data.replace(b"ffn/linear_1/bias", b"ffn/rotary_1/bias"),
            "unsupported variable",
        ),
    ],
)
def test_a_damaged_model_bin(converted, tmp_path, damage, message):
    path = shutil.copytree(converted("marian"), tmp_path / "model") / "model.bin"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelError, match=f"model.bin.*{message}"):
        ours.Translator(path.parent)


def test_samples_have_the_originals_distribution_and_follow_the_seed(trio):
    options = {"beam_size": 1, "sampling_topk": 9, "sampling_topp": 0.9, "sampling_temperature": 4}

    def first_tokens(translator):
        (found,) = translator.translate_batch(
            trio[2][:1], num_hypotheses=2000, max_decoding_length=1, **options
        )
        return Counter(tokens[0] for tokens in found.hypotheses)

    def draw(sources):
        ours.set_random_seed(1)
        return trio[1].translate_batch(sources, num_hypotheses=2, **options, **SHORT)

    theirs.set_random_seed(1)
    assert draw(trio[2])[2] == draw(trio[2][2:])[0]
    wanted, found = map(first_tokens, trio[:2])
    assert found.keys() == wanted.keys()
    assert len(found) > 2
    assert all(
        abs(found[token] - count) < 5 * (2 * count) ** 0.5 for token, count in wanted.items()
    )


def test_a_length_only_model_is_refused(trained):
    with pytest.raises(ModelError, match="length-only"):
        ours.Translator(trained("length-only"))
    backend = NativeBackend(load_checkpoint(trained("length-only")), "int8", 1)
    with pytest.raises(ValueError, match="no decoder"):
        backend.submit([ScoreRequest([5, 1], 3, [5, 1], attends=True)])


def test_an_iterable_gives_every_result_before_a_bad_sentence(family, converted):
    sources, found = tokens(family, "marian", 50)[0], []
    results = ours.Translator(converted("marian")).translate_iterable(
        [*sources, sources[0] * 1000, *sources], max_input_length=0, **SHORT
    )
    with pytest.raises(SentenceError) as caught:
        found.extend(results)
    assert len(found) == caught.value.index == 50


def test_an_error_in_the_callers_function_is_not_blamed_on_the_output(converted, tmp_path):
    (source := tmp_path / "in.txt").write_text("absent.model\n")
    translator = ours.Translator(converted("marian"))
    with pytest.raises(FileNotFoundError, match=r"absent\.model"):
        translator.translate_file(
            source, tmp_path / "out.txt", source_tokenize_fn=open, target_detokenize_fn=" ".join
        )
    assert list(tmp_path.iterdir()) == [source]
