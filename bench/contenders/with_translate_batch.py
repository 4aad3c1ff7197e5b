"""A program for CTranslate2, which imports either that or the drop-in replacement."""

import importlib
import sys
from typing import Any


def load(model: str, *, library: str, options: dict, batch: int = 0, **settings: Any) -> Any:
    """Its function takes and gives lines of tokens, with spaces between them."""
    sys.modules.update(torch=None, transformers=None)  # CTranslate2 imports these if it can.
    translator = importlib.import_module(library).Translator(model, **settings)

    def translate(lines: list[str]) -> list[str]:
        sources = [line.split(" ") for line in lines]
        results = translator.translate_batch(sources, max_batch_size=batch, **options)
        return [" ".join(result.hypotheses[0]) for result in results]

    return translate
