import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from bench.contenders import BEAM, PREFIX, Translate


def load(model: str, *, threads: int, batch: int, beam: int = BEAM) -> Translate:
    torch.set_num_threads(threads)
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSeq2SeqLM.from_pretrained(model).eval()

    def translate(lines: list[str]) -> list[str]:
        order = sorted(range(len(lines)), key=lambda index: len(tokenizer.encode(lines[index])))
        found = {}
        for first in range(0, len(order), batch):
            indices = order[first : first + batch]
            inputs = tokenizer(
                [PREFIX + lines[index] for index in indices], padding=True, return_tensors="pt"
            )
            outputs = network.generate(
                **inputs,
                num_beams=beam,
                early_stopping=beam > 1,
                max_new_tokens=3 * inputs.input_ids.shape[1] + 10,
                suppress_tokens=[tokenizer.unk_token_id],
            )
            texts = tokenizer.batch_decode(outputs, skip_special_tokens=True)
            found.update(zip(indices, texts, strict=True))
        return [found[index] for index in range(len(lines))]

    return translate
