"""A call's way to its target language. pivot.py has the one that takes two models."""

from lenbeam.errors import ModelError, OptionError
from lenbeam.options import Input
from lenbeam.results import Translation
from lenbeam.translate import strings
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.rounds import Decoding
from lenbeam.translate.settings import Settings


class Route:
    def __init__(self, settings: Settings) -> None:
        check_translates(settings.pipeline)
        self.first = self.last = settings  # The last step has the caller's options.
        self.backend = settings.pipeline.backend

    def pipelines(self) -> list[Pipeline]:
        return [self.last.pipeline]

    def check(self, index: int, given: Input) -> Input:
        return strings.check_input(self.last, index, given)

    def translate(self, index: int, given: Input) -> Decoding[Translation]:
        return strings.translate(self.last, index, given)


def needs_one_model(what: str) -> OptionError:
    return OptionError(
        f"{what} needs one model for the language pair, and this pair goes through English with two"
    )


def check_translates(pipeline: Pipeline) -> None:
    if not pipeline.spec.translates():
        raise ModelError("this model was trained as length-only, so it cannot translate")
