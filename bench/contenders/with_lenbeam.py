"""It uses only public names, so that test_release.py can load it with any checkout of lenbeam."""

from typing import Any

from lenbeam import Translator
from lenbeam.benchmark.contender import BEAM


def load(
    model: str,
    *,
    precision: str,
    beam: int = BEAM,
    preset: str = "exact",
    fitted: bool = True,
    split: bool = False,
    detailed: bool = False,
) -> Any:
    """`split` is text handling. With `detailed`, a line gives a dict, and not only its text."""
    predictor = None if fitted else False
    translator = Translator(model, target="de", precision=precision, predictor=predictor)
    is_rivals_search = preset == "exact" and not split
    length = "norm" if is_rivals_search else "auto"

    def translate(lines: list[str]) -> list[Any]:
        results = translator.translate(lines, beam=beam, length=length, preset=preset, split=split)
        return [details(result) if detailed else result.text for result in results]

    return translate


def details(result: Any) -> dict[str, Any]:
    return {
        "text": result.text,
        "tokens": result.length,
        "score": result.score,
        "predicted length": result.predicted_length,
        "is flagged": bool(result.flags),
    }
