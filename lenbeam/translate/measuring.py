"""What a model says of a text without a search: its translation's length, or a target's score."""

import functools
import math
from collections.abc import Iterable

from lenbeam import driver
from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.driver.decoding import Decoding, ask, batched
from lenbeam.errors import OptionError, SentenceError
from lenbeam.length.policies import NO_PREDICTOR
from lenbeam.options import Input, check_texts
from lenbeam.results import Score
from lenbeam.translate.cutting import prepare
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.plan import Plan, check_translates
from lenbeam.translate.settings import Settings
from lenbeam.translate.strings import check_input, check_text


def predict_lengths(plan: Plan, texts: Iterable[str]) -> list[int]:
    """Returns the expected length of each text's translation, in tokens."""
    pipeline = plan.pipeline("predicting a length")
    settings = Settings.resolve(pipeline, plan.options)
    if pipeline.alpha is None:
        raise OptionError(NO_PREDICTOR)
    decode = functools.partial(_predict_length, settings)
    return driver.run(decode, _checked_inputs(settings, texts), [pipeline.backend])


def score_pairs(plan: Plan, sources: Iterable[str], targets: Iterable[str]) -> list[Score]:
    """Returns the log-probability of each target, given its source."""
    pipeline = plan.pipeline("scoring")
    settings = Settings.resolve(pipeline, plan.options)
    check_translates(pipeline)
    check_texts(targets)
    inputs = _checked_inputs(settings, sources)
    target_texts = list(targets)
    for index, text in enumerate(target_texts):
        check_text(index, text, split=False)
    if len(inputs) != len(target_texts):
        raise OptionError(f"there are {len(inputs):,} sources and {len(target_texts):,} targets")
    decode = functools.partial(_score, pipeline, target_texts)
    return driver.run(decode, inputs, [pipeline.backend])


def _checked_inputs(settings: Settings, texts: Iterable[str]) -> list[Input]:
    def check(index: int, given: Input) -> Input:
        check_text(index, given.text, split=settings.options.split)
        check_input(settings, index, given)
        return given

    return driver.all_checked(check, settings.options.listed_inputs(texts))


def _predict_length(settings: Settings, index: int, given: Input) -> Decoding[int]:
    pipeline = settings.pipeline
    requests = [
        LengthRequest(pipeline.members.joined(sentence.shown, sentence.source))
        for sentence in prepare(settings, index, given).sentences
        if sentence.source
    ]
    answers = yield from ask(pipeline.backend, requests)
    return sum(answer.predicted_length or 0 for answer in answers)


def _score(pipeline: Pipeline, targets: list[str], index: int, given: Input) -> Decoding[Score]:
    codec = pipeline.codec
    source_text = given.text.strip()
    (tokens,) = yield from batched(codec.sources, [source_text])
    source = tokens or codec.blank_source()
    target = codec.target(targets[index].strip()) or [*codec.frame.forced, pipeline.spec.eos]
    fault = pipeline.members.fault(source_text, source) or _target_fault(pipeline, target)
    if fault:
        raise SentenceError(index, fault)
    joined_source = pipeline.members.joined(source_text, source)
    request = ScoreRequest(joined_source, pipeline.spec.start, target)
    (answer,) = yield from ask(pipeline.backend, [request])
    tag_count = len(codec.frame.forced)  # A search is given its tags, and pays nothing for them.
    scores = tuple(answer.log_probabilities[tag_count:])
    return Score(math.fsum(scores), codec.target_pieces(target[tag_count:]), scores)


def _target_fault(pipeline: Pipeline, target: list[int]) -> str | None:
    limit = pipeline.spec.max_target
    if len(target) > limit:
        return f"has a target of {len(target):,} tokens, and the limit is {limit:,}"
    if max(target) >= pipeline.spec.vocabulary:
        return f"has the target token {max(target)}, which the model lacks"
    return None
