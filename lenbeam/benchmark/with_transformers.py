"""The adapter for transformers' `generate`."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from lenbeam.backends.requests import default_cap
from lenbeam.benchmark.contender import BEAM, Translate
from lenbeam.benchmark.workload import TaskModel, length_cap, sources_of

BATCH_SIZE = 32

Search = Callable[[list[list[int]]], list[str]]


def load(model: TaskModel, *, threads: int, batch: int = BATCH_SIZE, beam: int = BEAM) -> Translate:
    import torch

    transformers: Any = importlib.import_module("transformers")  # mypy cannot see its lazy names.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(threads)
    is_decoder_only = model.checkpoint().spec.is_decoder_only()
    kind = "AutoModelForCausalLM" if is_decoder_only else "AutoModelForSeq2SeqLM"
    network = getattr(transformers, kind).from_pretrained(
        model.name, dtype=torch.float32, trust_remote_code=False
    )
    searcher = _prompted_search if is_decoder_only else _search
    search = searcher(model, partial(network.generate, num_beams=beam, early_stopping=beam > 1))
    codec = model.codec()

    def translate(lines: list[str]) -> list[str]:
        sources = sources_of(lines, codec)
        order = sorted(range(len(lines)), key=lambda index: len(sources[index]))
        texts: dict[int, str] = {}
        for first in range(0, len(order), batch):
            indices = order[first : first + batch]
            texts.update(zip(indices, search([sources[index] for index in indices]), strict=True))
        return [texts[index] for index in range(len(lines))]

    return translate


def _search(model: TaskModel, generate: Callable[..., Any]) -> Search:
    import torch

    checkpoint = model.checkpoint()
    spec = checkpoint.spec
    codec = model.codec()
    first_tokens = [model.start(), *codec.frame.forced]

    def search(sources: list[list[int]]) -> list[str]:
        width = max(map(len, sources))
        padded = [source + [spec.pad] * (width - len(source)) for source in sources]
        lengths = torch.tensor([len(source) for source in sources])
        outputs = generate(
            input_ids=torch.tensor(padded),
            attention_mask=torch.arange(width) < lengths[:, None],
            decoder_input_ids=torch.tensor([first_tokens] * len(sources)),
            decoder_start_token_id=first_tokens[0],  # Or it puts its own in front.
            max_length=length_cap(sources, checkpoint),
            suppress_tokens=None if spec.unknown is None else [spec.unknown],
        )
        ends = spec.eos, spec.pad
        written = outputs[:, 1:].tolist()
        return [codec.decode([each for each in tokens if each not in ends]) for tokens in written]

    return search


def _prompted_search(model: TaskModel, generate: Callable[..., Any]) -> Search:
    import torch

    spec = model.checkpoint().spec
    codec = model.codec()
    ends = [spec.eos, *spec.other_ends]
    banned = [each for each in codec.never_written if each not in ends and each < spec.vocabulary]

    def search(prompts: list[list[int]]) -> list[str]:
        width = max(map(len, prompts))
        padded = [[spec.pad] * (width - len(prompt)) + prompt for prompt in prompts]
        starts = torch.tensor([width - len(prompt) for prompt in prompts])
        cap = default_cap(max(map(codec.cap_basis, prompts)))
        outputs = generate(
            input_ids=torch.tensor(padded),
            attention_mask=torch.arange(width) >= starts[:, None],
            max_new_tokens=min(cap, spec.max_target),
            eos_token_id=ends,
            pad_token_id=spec.pad,
            suppress_tokens=banned or None,
            # A chat model's own settings mostly ask for both of these.
            do_sample=False,
            repetition_penalty=1.0,
        )
        written = outputs[:, width:].tolist()
        return [codec.decode([each for each in tokens if each not in ends]) for tokens in written]

    return search
