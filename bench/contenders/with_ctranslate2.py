import sys
from pathlib import Path

from tokenizers import Tokenizer

from bench.contenders import BEAM, MAX_LENGTH, PREFIX, Translate


def convert(model: str, folder: Path, precision: str | None = None) -> None:
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(model, copy_files=["tokenizer.json"])
    converter.convert(str(folder), quantization=precision, force=True)


def load(
    model: str,
    *,
    precision: str,
    inter_threads: int,
    intra_threads: int,
    batch: int,
    beam: int = BEAM,
) -> Translate:
    # It imports these if it can, for its converters. They would count against its memory.
    sys.modules.update(torch=None, transformers=None)
    import ctranslate2

    tokenizer = Tokenizer.from_file(str(Path(model, "tokenizer.json")))
    translator = ctranslate2.Translator(
        model, compute_type=precision, inter_threads=inter_threads, intra_threads=intra_threads
    )

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate_batch(
            [tokenizer.encode(PREFIX + line).tokens for line in lines],
            max_batch_size=batch,  # It sorts by length before it cuts batches.
            beam_size=beam,
            max_decoding_length=MAX_LENGTH,
            disable_unk=True,
        )
        return [
            tokenizer.decode([tokenizer.token_to_id(token) for token in result.hypotheses[0]])
            for result in results
        ]

    return translate
