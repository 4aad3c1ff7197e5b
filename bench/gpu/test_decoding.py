"""Whole searches at beam 4 in float16, from text to text, and lenbeam's through its whole pipeline.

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
BASE = {"vocab_size": 32_000, "d_model": 512, "d_ff": 2048, "d_kv": 64, "num_layers": 6}
MINIATURE = {"vocab_size": 100, "d_model": 16, "d_ff": 16, "d_kv": 2, "num_layers": 1}


@pytest.fixture(scope="module")
def folder(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random-t5")
    config = T5Config(decoder_start_token_id=0, **(BASE if device.type == "cuda" else MINIATURE))
    torch.manual_seed(0)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    words = ["<pad>", "</s>", "<unk>", *(f"w{n}" for n in range(3, config.vocab_size))]
    tokenizer = Tokenizer(WordLevel({word: i for i, word in enumerate(words)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = WhitespaceSplit()
    tokenizer.post_processor = TemplateProcessing("$A </s>", special_tokens=[("</s>", EOS)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    return folder


def with_lenbeam(folder, device, half):
    precision = str(half).removeprefix("torch.")
    translator = Translator(
        folder, prefix="", device=str(device), backend="torch", precision=precision
    )
    options = {"beam": BEAM, "min_length": LENGTH + 1, "max_length": LENGTH + 1, "split": False}
    return lambda texts: [each.text for each in translator.translate(texts, **options)]


def with_transformers(folder, device, half, compiled):
    model = T5ForConditionalGeneration.from_pretrained(folder, dtype=half).to(device).eval()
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


def with_ctranslate2(folder, device, half):
    ctranslate2 = pytest.importorskip("ctranslate2")
    ctranslate2.converters.TransformersConverter(str(folder)).convert(
        str(folder / "ct2"), force=True
    )
    precision = str(half).removeprefix("torch.")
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


def measure(benchmark, folder, device, half, name, count):
    gc.collect()
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    words = np.random.default_rng(0).integers(3, 100, (count, LENGTH - 1))
    texts = [" ".join(f"w{word}" for word in each) for each in words]
    search = functools.partial(LOADERS[name](folder, device, half), texts)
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
