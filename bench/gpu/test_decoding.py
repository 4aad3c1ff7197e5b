"""Whole searches at beam 4 in the default precision, from text to text.

The model is a T5 of Transformer base's shape with seeded random weights. Every contender must write
exactly as many tokens as the others. The report shows each at its best batch size.
"""

import functools
import gc

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit
from tokenizers.processors import TemplateProcessing
from transformers import (
    AutoTokenizer,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from lenbeam import Translator

BEAM, EOS, LENGTH = 4, 1, 32
SEARCH = {"beam": BEAM, "min_length": LENGTH + 1, "max_length": LENGTH + 1, "split": False}
BASE = {"vocab_size": 32_000, "d_model": 512, "d_ff": 2048, "d_kv": 64, "num_layers": 6}
MINIATURE = {"vocab_size": 100, "d_model": 16, "d_ff": 16, "d_kv": 2, "num_layers": 1}


@pytest.fixture(scope="module")
def folder(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random-t5")
    config = T5Config(decoder_start_token_id=0, **(BASE if device.type == "cuda" else MINIATURE))
    torch.manual_seed(0)
    model = T5ForConditionalGeneration(config).requires_grad_(False)
    # Or it would write one word again and again, whatever the source, and its text prove nothing.
    model.shared.weight *= 3
    model.decoder.final_layer_norm.weight.copy_(torch.randn(config.d_model).sign())
    model.save_pretrained(folder)
    words = ["<pad>", "</s>", "<unk>", *(f"w{n}" for n in range(3, config.vocab_size))]
    tokenizer = Tokenizer(WordLevel({word: i for i, word in enumerate(words)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = WhitespaceSplit()
    tokenizer.post_processor = TemplateProcessing("$A </s>", special_tokens=[("</s>", EOS)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    return folder


def sentences(count):
    words = np.random.default_rng(0).integers(3, 100, (count, LENGTH - 1))
    return [" ".join(f"w{word}" for word in each) for each in words]


def on_device(folder, device, precision):
    return Translator(folder, prefix="", device=str(device), backend="torch", precision=precision)


def with_lenbeam(folder, device, precision):
    translator = on_device(folder, device, precision)
    return lambda texts: [each.text for each in translator.translate(texts, **SEARCH)]


def with_transformers(folder, device, precision, compiled):
    dtype = getattr(torch, precision)
    model = T5ForConditionalGeneration.from_pretrained(folder, dtype=dtype).to(device).eval()
    options = {"num_beams": BEAM, "min_new_tokens": LENGTH, "max_new_tokens": LENGTH + 1}
    options["suppress_tokens"], tokenizer = [0, 2], AutoTokenizer.from_pretrained(folder)
    if compiled:
        options["cache_implementation"] = "static"
        model.forward = torch.compile(
            model.forward, mode="reduce-overhead", disable=device.type == "cpu"
        )

    def search(texts):
        sources = tokenizer(texts, return_tensors="pt").input_ids.to(device)
        return tokenizer.batch_decode(model.generate(sources, **options), skip_special_tokens=True)

    return search


def with_ctranslate2(folder, device, precision):
    ctranslate2 = pytest.importorskip("ctranslate2", reason="CTranslate2 is not installed")
    if not (folder / "ct2").exists():
        ctranslate2.converters.TransformersConverter(str(folder)).convert(str(folder / "ct2"))
    if device.type == "cpu":
        precision = "float32"  # It has no half precision there.
    translator = ctranslate2.Translator(str(folder / "ct2"), device.type, compute_type=precision)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    options = {"beam_size": BEAM, "min_decoding_length": LENGTH, "max_decoding_length": LENGTH + 1}

    def search(texts):
        sources = map(tokenizer.convert_ids_to_tokens, tokenizer(texts).input_ids)
        results = translator.translate_batch(list(sources), **options)
        return [" ".join(result.hypotheses[0]) for result in results]

    return search


LOADERS = {
    "lenbeam": with_lenbeam,
    "transformers eager": functools.partial(with_transformers, compiled=False),
    "transformers compiled": functools.partial(with_transformers, compiled=True),
    "ctranslate2": with_ctranslate2,
}


def measure(benchmark, folder, device, precision, name, count):
    benchmark.group += f", {precision}"
    gc.collect()
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    search = functools.partial(LOADERS[name](folder, device, precision), sentences(count))
    try:
        search()
    except Exception as error:
        if name == "lenbeam":
            raise
        pytest.skip(f"{name} does not run with {count} sentences here: {error!r:.300}")
    rounds = {"rounds": 3, "warmup_rounds": 1} if device.type == "cuda" else {}
    found = benchmark.pedantic(search, **rounds)
    lengths = [len(text.split()) for text in found]  # The last step may write EOS.
    assert len(lengths) == count
    assert set(lengths) <= {LENGTH, LENGTH + 1}
    megabytes = (torch.cuda.memory_reserved() - before) / 1e6
    benchmark.extra_info.update(
        contender=name, batch=count, tokens=sum(lengths), megabytes=megabytes
    )


@pytest.fixture(scope="module")
def native(folder):
    return Translator(folder, prefix="", precision="float32")


@pytest.fixture(scope="module")
def native_results(native, device):
    """Sentences, and their translations on the CPU in float32, with log-probabilities as scores."""
    texts = sentences(64 if device.type == "cuda" else 8)
    wanted = native.translate(texts, length="none", **SEARCH)
    assert len({each.text for each in wanted}) > len(texts) / 2
    return texts, wanted


def test_float32_writes_the_text_of_the_cpu(figures, folder, device, native_results):
    texts, wanted = native_results
    found = on_device(folder, device, "float32").translate(texts, length="none", **SEARCH)
    same = [ours.text == right.text for ours, right in zip(found, wanted, strict=True)]
    figures.at_least("Lines with the same text, %", 100 * np.mean(same), 95, goal=99)


def test_the_default_precision_writes_text_as_likely(
    figures, folder, device, precision, native, native_results
):
    """Rounding changes a random model's words, so the CPU scores the text that was written.

    On a CPU in bfloat16, a score is off by about 0.1. Scored with the wrong source, it is off by 3
    and more.
    """
    texts, wanted = native_results
    found = on_device(folder, device, precision).translate(texts, length="none", **SEARCH)
    scored = native.score(texts, [each.text for each in found])
    exact = np.array([sum(each.log_probabilities[: LENGTH + 1]) for each in scored])
    errors = np.abs(exact - [each.score for each in found])
    losses = [each.score for each in wanted] - exact
    figures.at_most("The largest error of a log-probability", errors.max(), 1)
    figures.at_most("Mean log-probability lost against the CPU's text", losses.mean(), 1)


@pytest.mark.benchmark(group="GPU large batches")
@pytest.mark.parametrize(
    ("name", "count"),
    [("lenbeam", 4096), ("transformers compiled", 256)]
    + [(name, n) for name in ("transformers eager", "ctranslate2") for n in (64, 256, 1024)],
)
def test_large_batches(benchmark, folder, device, precision, name, count):
    benchmark.extra_info["goal"] = "15 times transformers, and 60,000 tokens a second"
    measure(
        benchmark,
        folder,
        device,
        precision,
        name,
        count if device.type == "cuda" else count // 256 + 1,
    )


@pytest.mark.benchmark(group="GPU one sentence")
@pytest.mark.parametrize("name", LOADERS)
def test_one_sentence(benchmark, folder, device, precision, name):
    benchmark.extra_info["goal"] = "8 times transformers"
    measure(benchmark, folder, device, precision, name, 1)
