"""Tells a shorter wording from a cheat, by comparing it with the unconstrained translation."""

import itertools
from collections import Counter
from collections.abc import Iterable
from string import ascii_lowercase

import regex

from lenbeam._util.patterns import pattern
from lenbeam.backends.requests import ScoreRequest
from lenbeam.driver.decoding import Decoding, ask
from lenbeam.results import Flag
from lenbeam.translate.quality.checks import numbers, repeats, words
from lenbeam.translate.quality.coverage import Coverage
from lenbeam.translate.sentence import Draft, Sentence

LEAST_SHARE = 0.6  # Of the unconstrained translation's characters. Less cannot say the same.
MOST_DOUBT = 6  # How far a draft's log-probability may fall below that translation's.
MOST_NEED = 3  # How far that translation's may fall, without the words that a draft leaves out.
WEAK, COVERED = 0.2, 0.4  # Shares of attention.
MOST_ADDED = 3  # Letters that come from nowhere.
LEAST_LIKENESS = 0.3  # For a model with no alignment.
_END = r"\p{Sentence_Terminal}"
_MINUS = pattern(r"(?<![\w.,])[-\u2212](?=\d)")


def likeness(text: str, full: str) -> float:
    """The F-score of their runs of four characters and of two words."""

    def runs(whole: str) -> Counter[object]:
        split = words(whole)
        found: Counter[object] = Counter(whole[i : i + 4] for i in range(len(whole)))
        found.update(itertools.pairwise(split))
        return found

    ours, theirs = runs(text), runs(full)
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def faithful_drafts(
    sentence: Sentence, full: Draft, drafts: Iterable[Draft]
) -> Decoding[list[Draft]]:
    """Those that say all that the unconstrained translation says."""
    pipeline, source = sentence.settings.pipeline, sentence.source
    likely = [each for each in drafts if _is_plausible(sentence, full, each)]
    lost = [_lost_tokens(sentence, full, each) for each in likely]
    if not (full.coverage and any(lost)):
        return likely
    if len(pipeline.members) > 1:  # The others cut the source elsewhere.
        return [each for each, tokens in zip(likely, lost, strict=True) if not tokens]
    # A word matters as far as the full translation is less likely without it in the source.
    kinds, target = list(dict.fromkeys([(), *lost])), full.coverage.found.whole(pipeline.spec.eos)
    sources = ([token for place, token in enumerate(source) if place not in gone] for gone in kinds)
    requests = [ScoreRequest(each, pipeline.spec.start, target) for each in sources]
    results = yield from ask(pipeline.backend, requests)
    scores = {gone: sum(r.log_probabilities) for gone, r in zip(kinds, results, strict=True)}
    return [
        each
        for each, gone in zip(likely, lost, strict=True)
        if scores[()] - scores[gone] < MOST_NEED
    ]


def _is_plausible(sentence: Sentence, full: Draft, draft: Draft) -> bool:
    if full.log_probability - draft.log_probability > MOST_DOUBT:
        return False
    if draft.flags - {Flag.TERM_MISSED} or len(draft.missed) > len(full.missed):
        return False
    if draft.coverage and full.coverage:
        is_akin = (
            _unaligned(sentence, draft.coverage) <= _unaligned(sentence, full.coverage) + MOST_ADDED
        )
    else:
        is_akin = likeness(draft.written, full.written) >= LEAST_LIKENESS
    return is_akin and is_whole(draft.written, full.written, sentence.segment.text)


def _unaligned(sentence: Sentence, seen: Coverage) -> int:
    """The letters of the target that come from no word of the source."""
    letters = sentence.codec.letters(1, seen.found.tokens[len(sentence.codec.frame.forced) :])
    return sum(size for size, share in zip(letters, seen.target, strict=False) if share < WEAK)


def _lost_tokens(sentence: Sentence, full: Draft, draft: Draft) -> tuple[int, ...]:
    """The places of the source's tokens that only the full translation attends to."""
    if not (full.coverage and draft.coverage):
        return ()
    text = sentence.codec.text_range(len(sentence.source))
    tokens = zip(
        sentence.codec.letters(0, sentence.source[text]),
        full.coverage.source,
        draft.coverage.source,
        strict=True,
    )
    return tuple(
        place
        for place, (letters, before, now) in enumerate(tokens, text.start)
        if letters and before >= COVERED and now < COVERED * before
    )


def is_whole(text: str, full: str, source: str) -> bool:
    """By its form: it lacks no number or sentence, nor is it the full one less some words."""
    ours, theirs = words(text), words(full)
    new = [word for word in ours if word not in theirs]
    struck = not new and any(len(word) > 2 for word in theirs if word not in ours)
    is_stub = ours[-1:] == new[-1:] != [] and len(new[-1]) == 1 and new[-1] in ascii_lowercase
    return (
        not (struck or is_stub)
        and _facts(full, source) <= _facts(text, source)
        and len(text) >= LEAST_SHARE * len(full)
        and repeats(text) <= repeats(full)
    )


def _facts(text: str, source: str) -> Counter[str]:
    """Its numbers and signs and, if the source has any, the ends of sentences and of the last."""
    facts = numbers(text) + ["minus"] * len(_MINUS.findall(text))
    if regex.search(_END, source):
        facts += ["end"] * len(regex.findall(rf"{_END}+\W*(?:\s|$)", text))
        facts += ["last"] * bool(regex.search(rf"{_END}\W*$", text))
    return Counter(facts)
