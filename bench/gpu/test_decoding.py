"""Whole searches at beam 4 in float16, from token ids to token ids.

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
from transformers import (
    AutoTokenizer,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from lenbeam import Translator
from lenbeam.backends.requests import SearchRequest
from lenbeam.length import Norm
from lenbeam.translator import settings_of

BEAM, EOS, LENGTH = 4, 1, 32
BASE = {"vocab_size": 32_000, "d_model": 512, "d_ff": 2048, "d_kv": 64, "num_layers": 6}
MINIATURE = {"vocab_size": 100, "d_model": 16, "d_ff": 16, "d_kv": 2, "num_layers": 1}


@pytest.fixture(scope="module")
def folder(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random-t5")
    config = T5Config(decoder_start_token_id=0, **(BASE if device.type == "cuda" else MINIATURE))
    torch.manual_seed(0)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    words = ["<pad>", "</s>", "<unk>", *map(str, range(3, config.vocab_size))]
    tokenizer = Tokenizer(WordLevel({word: i for i, word in enumerate(words)}, unk_token="<unk>"))
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    return folder


def with_lenbeam(folder, device, half):
    precision = str(half).removeprefix("torch.")
    translator = Translator(folder, device=str(device), backend="torch", precision=precision)
    backend = settings_of(translator).pipeline.backend

    def search(sources):
        tables = (Norm().tables(LENGTH, min_length=LENGTH + 1) for _ in sources)
        requests = [SearchRequest(s, 0, t, BEAM) for s, t in zip(sources, tables, strict=True)]
        return [result.hypotheses[0].tokens for result in backend.submit(requests).wait()]

    return search


def with_transformers(folder, device, half, compiled):
    model = T5ForConditionalGeneration.from_pretrained(folder, dtype=half).to(device).eval()
    options = {"num_beams": BEAM, "min_new_tokens": LENGTH, "max_new_tokens": LENGTH}
    if compiled:
        options["cache_implementation"] = "static"
        model.forward = torch.compile(
            model.forward, mode="reduce-overhead", disable=device.type == "cpu"
        )

    def search(sources):
        return model.generate(torch.tensor(sources, device=device), **options)[:, 1:].tolist()

    return search


def with_ctranslate2(folder, device, half):
    ctranslate2 = pytest.importorskip("ctranslate2")
    ctranslate2.converters.TransformersConverter(str(folder)).convert(
        str(folder / "ct2"), force=True
    )
    precision = str(half).removeprefix("torch.")
    translator = ctranslate2.Translator(str(folder / "ct2"), device.type, compute_type=precision)
    to_words = AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens
    options = {"beam_size": BEAM, "min_decoding_length": LENGTH, "max_decoding_length": LENGTH}

    def search(sources):
        results = translator.translate_batch(list(map(to_words, sources)), **options)
        return [result.hypotheses[0] for result in results]

    return search


LOADERS = {
    "lenbeam": with_lenbeam,
    "transformers eager": functools.partial(with_transformers, compiled=False),
    "transformers compiled": functools.partial(with_transformers, compiled=True),
    "ctranslate2": with_ctranslate2,
}


def measure(benchmark, folder, device, half, name, count):
    gc.collect()
    torch.cuda.empty_cache()
    sources = np.random.default_rng(0).integers(3, 100, (count, LENGTH))
    sources[:, -1] = EOS
    search = functools.partial(LOADERS[name](folder, device, half), sources.tolist())
    try:
        search()
    except Exception as error:
        if name == "lenbeam":
            raise
        pytest.skip(f"{name} does not run with {count} sentences here: {error!r:.300}")
    found = benchmark.pedantic(search, rounds=3, warmup_rounds=1)
    assert [len(tokens) for tokens in found] == [LENGTH] * count
    benchmark.extra_info.update(contender=name, batch=count, tokens=count * LENGTH)


@pytest.mark.benchmark(group="GPU large batches")
@pytest.mark.parametrize(
    ("name", "count"),
    [("lenbeam", 4096), ("transformers compiled", 256)]
    + [(name, n) for name in ("transformers eager", "ctranslate2") for n in (64, 256, 1024)],
)
def test_large_batches(benchmark, folder, device, half, name, count):
    measure(benchmark, folder, device, half, name, count if device.type == "cuda" else count // 64)


@pytest.mark.benchmark(group="GPU one sentence")
@pytest.mark.parametrize("name", LOADERS)
def test_one_sentence(benchmark, folder, device, half, name):
    measure(benchmark, folder, device, half, name, 1)
