from dataclasses import replace

from bench.contenders import BEAM, Translate
from lenbeam import Translator
from lenbeam.pipeline import Pipeline


def unfitted(pipeline: Pipeline) -> Pipeline:
    """As for a model with no predictor, and so no sketch."""
    return replace(pipeline, alpha=None, counts=None, sketched=False)


def load(
    model: str, *, precision: str, beam: int = BEAM, preset: str = "exact", fitted: bool = True
) -> Translate:
    translator = Translator(model, target="de", precision=precision)
    if not fitted:
        translator._pipeline = unfitted(translator._pipeline)
    length = "auto" if preset == "fast" else "norm"

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate(lines, beam=beam, length=length, preset=preset, split=False)
        return [result.text for result in results]

    return translate
