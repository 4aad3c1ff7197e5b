from bench.contenders import BEAM, Translate
from lenbeam import Translator


def load(
    model: str, *, precision: str, beam: int = BEAM, preset: str = "exact", fitted: bool = True
) -> Translate:
    predictor = None if fitted else False
    translator = Translator(model, target="de", precision=precision, predictor=predictor)
    length = "auto" if preset == "fast" else "norm"

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate(lines, beam=beam, length=length, preset=preset, split=False)
        return [result.text for result in results]

    return translate
