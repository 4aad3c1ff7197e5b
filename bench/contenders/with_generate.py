"""A program for transformers, with or without its one line for lenbeam."""

from typing import Any, NamedTuple

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import lenbeam
from lenbeam._util.machine import usable_cores


class Generated(NamedTuple):
    text: str
    ids: list[int]
    score: float | None


def load(model: str, *, accelerated: str | None, prefix: str, batch: int, options: dict) -> Any:
    torch.set_num_threads(usable_cores())
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSeq2SeqLM.from_pretrained(model)
    if accelerated:
        network = lenbeam.accelerate(network, precision=accelerated)

    def generate(lines: list[str]) -> list[Generated]:
        # Sorted, which spares the original most of its padding.
        order = sorted(range(len(lines)), key=lambda index: len(tokenizer.encode(lines[index])))
        found = {}
        for first in range(0, len(order), batch):
            indices = order[first : first + batch]
            texts = [prefix + lines[index] for index in indices]
            output = network.generate(
                **tokenizer(texts, padding=True, return_tensors="pt"), **options
            )
            sequences = getattr(output, "sequences", output)
            texts = tokenizer.batch_decode(sequences, skip_special_tokens=True)
            rows = [row[1:] for row in sequences.tolist()]
            ends = [[*row, tokenizer.eos_token_id].index(tokenizer.eos_token_id) for row in rows]
            ids = [row[:end] for row, end in zip(rows, ends, strict=True)]
            scores = [None] * len(ids) if output is sequences else output.sequences_scores.tolist()
            found.update(zip(indices, map(Generated, texts, ids, scores), strict=True))
        return [found[index] for index in range(len(lines))]

    return generate
