from bench.contenders import BEAM, Translate
from lenbeam import Translator


def load(model: str, *, precision: str) -> Translate:
    translator = Translator(model, target="de", precision=precision)

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate(lines, beam=BEAM, length="norm", split=False)
        return [result.text for result in results]

    return translate
