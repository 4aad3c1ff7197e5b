"""The adapter for transformers' `generate`."""

import importlib
from typing import Any

from lenbeam.benchmark.contender import Translate
from lenbeam.benchmark.workload import BEAM, TaskModel, length_cap, sources_of

BATCH_SIZE = 32


def load(model: TaskModel, *, threads: int, batch: int = BATCH_SIZE, beam: int = BEAM) -> Translate:
    import torch

    transformers: Any = importlib.import_module("transformers")  # mypy cannot see its lazy names.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(threads)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        model.name, dtype=torch.float32, trust_remote_code=False
    )
    checkpoint = model.checkpoint()
    spec = checkpoint.spec
    codec = model.codec()
    first_tokens = [model.start(), *codec.frame.forced]

    def search(sources: list[list[int]]) -> list[str]:
        width = max(map(len, sources))
        padded = [source + [spec.pad] * (width - len(source)) for source in sources]
        lengths = torch.tensor([len(source) for source in sources])
        outputs = network.generate(
            input_ids=torch.tensor(padded),
            attention_mask=torch.arange(width) < lengths[:, None],
            decoder_input_ids=torch.tensor([first_tokens] * len(sources)),
            decoder_start_token_id=first_tokens[0],  # Or it puts its own in front.
            num_beams=beam,
            early_stopping=beam > 1,
            max_length=length_cap(sources, checkpoint),
            suppress_tokens=None if spec.unknown is None else [spec.unknown],
        )
        ends = spec.eos, spec.pad
        written = outputs[:, 1:].tolist()
        return [codec.decode([each for each in tokens if each not in ends]) for tokens in written]

    def translate(lines: list[str]) -> list[str]:
        sources = sources_of(lines, codec)
        order = sorted(range(len(lines)), key=lambda index: len(sources[index]))
        texts: dict[int, str] = {}
        for first in range(0, len(order), batch):
            indices = order[first : first + batch]
            texts.update(zip(indices, search([sources[index] for index in indices]), strict=True))
        return [texts[index] for index in range(len(lines))]

    return translate
