"""The ever wider searches that count characters, and the request that each makes."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

from lenbeam._native import MAX_BEAM, Stop
from lenbeam.backends.requests import Budget, Prefix, Pruning, SearchRequest, Stopping
from lenbeam.length.policies import NoPenalty
from lenbeam.translate.quality.checks import words
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.sentence import Sentence


class Stage(NamedTuple):
    cost: float  # Of a character.
    widening: int  # Of the caller's beam.
    margin: float  # See Budget.
    finishers: int  # See Stopping.
    kept: float  # The share of the last search's best draft that it starts with, in one row.
    reach: float  # The share by which a segment is asked to change, before the next one is too.
    longest: float = math.inf  # In tokens. Only a short translation is worth a very wide beam.


STAGES = (
    Stage(cost=0.15, widening=2, margin=5, finishers=3, kept=0, reach=0.3),
    Stage(cost=0.25, widening=4, margin=6, finishers=4, kept=0.4, reach=0.15),
    Stage(cost=0.3, widening=4, margin=6, finishers=4, kept=0, reach=0.3, longest=24),
    Stage(cost=0.25, widening=12, margin=8, finishers=8, kept=0.15, reach=0.3, longest=16),
)

# A model that counts characters is told the budget and aims at it, so one search serves.
TOLD_STAGE = Stage(cost=0.1, widening=4, margin=5, finishers=8, kept=0, reach=0.3)


def budget_request(
    sentence: Sentence, full: Draft, latest: Draft, stage: Stage, budget: Budget
) -> SearchRequest:
    """`full` is the unconstrained translation, and `latest` the best of the last search."""
    settings = sentence.settings
    request = sentence.request()
    full_tokens = _tokens(sentence, full.written)
    beam = min(settings.beam * stage.widening, MAX_BEAM)

    # A copy of the source is likely and has the right length, so it would fill the beam.
    source_pairs = set(itertools.pairwise(_tokens(sentence, sentence.shown)[:-1]))
    copied_pairs = sorted(source_pairs - set(itertools.pairwise(full_tokens)))

    # A model's own forced tokens have no score, so no others can be scored along with them.
    prefix = request.prefix
    if not prefix.tokens:
        latest_tokens = _tokens(sentence, latest.written)
        kept = int(stage.kept * min(len(full_tokens), len(latest_tokens)))
        prefix = Prefix(tuple(latest_tokens[:kept]), scored=True)

    return replace(
        request,
        tables=NoPenalty().tables(request.cap, min_length=settings.lengths.min_length),
        beam=beam,
        n_best=beam,
        prefix=prefix,
        bans=request.bans._replace(sequences=tuple(copied_pairs)),
        stopping=Stopping(Stop.count, stage.finishers),
        pruning=Pruning(),
        budget=_adjusted(budget, sentence, full_tokens),
    )


def _tokens(sentence: Sentence, text: str) -> list[int]:
    return sentence.codec.written(text)


def _adjusted(budget: Budget, sentence: Sentence, full_tokens: list[int]) -> Budget:
    """The closing mark is paid for first, or the beam fills with wordings with no room for it."""
    tokenizer = sentence.codec.tokenizer
    widths = budget.widths.copy()
    if sentence.spellings:  # The unknown token then stands for one letter.
        widths[tokenizer.unknown] = 1
    reserved = 0
    if full_tokens and not words(tokenizer.decode(full_tokens[-1:])):
        closing_mark = full_tokens[-1]
        reserved = int(widths[closing_mark]) * full_tokens.count(closing_mark)
        widths[closing_mark] = 0
    return budget._replace(
        widths=widths, least=budget.least - reserved, most=budget.most - reserved
    )
