"""Tells a shorter wording from a cheat, by comparing it with the unconstrained translation."""

import itertools
from collections import Counter
from collections.abc import Iterable
from string import ascii_lowercase

from lenbeam._util.patterns import pattern
from lenbeam.driver.decoding import Decoding
from lenbeam.results import Flag
from lenbeam.translate.quality.checks import numbers, repeats, words
from lenbeam.translate.quality.coverage import Coverage
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.sentence import Sentence

LEAST_SHARE = 0.6  # Of the full translation's characters. Less cannot say the same.
MOST_DOUBT = 6  # How far a draft's log-probability may fall below the full translation's.
MOST_NEED = 3  # How far that translation's may fall, without the words that a draft leaves out.
# Shares of attention.
WEAK = 0.2
COVERED = 0.4
MOST_ADDED = 3  # Letters that come from nowhere.
LONG_WORD = 5  # In letters. Shorter ones, such as articles, come twice in many sentences.
LEAST_LIKENESS = 0.3  # For a model with no alignment.

_TERMINAL = pattern(r"\p{Sentence_Terminal}")
_SENTENCE_END = pattern(r"\p{Sentence_Terminal}+\W*(?:\s|$)")
_LAST_SENTENCE_END = pattern(r"\p{Sentence_Terminal}\W*$")
_MINUS = pattern(r"(?<![\w.,])[-\u2212](?=\d)")


def faithful_drafts(
    sentence: Sentence, full: Draft, drafts: Iterable[Draft]
) -> Decoding[list[Draft]]:
    """Returns those that say all that the full translation says."""
    plausible = [draft for draft in drafts if _is_plausible(sentence, full, draft)]
    losses = [_lost_tokens(sentence, full, draft) for draft in plausible]
    if not (full.coverage and any(losses)):
        return plausible
    harmless = yield from _harmless_losses(sentence, full.coverage, losses)
    return [draft for draft, loss in zip(plausible, losses, strict=True) if loss in harmless]


def likeness(text: str, full: str) -> float:
    """Returns the F-score of their runs of four characters and of two words."""
    text_ngrams = _ngrams(text)
    full_ngrams = _ngrams(full)
    shared = text_ngrams & full_ngrams
    return 2 * shared.total() / max(text_ngrams.total() + full_ngrams.total(), 1)


def is_whole(text: str, full: str, source: str) -> bool:
    """Judges by form alone: it lacks no number or sentence, nor is it the full one cut down."""
    text_words = words(text)
    full_words = words(full)
    return (
        not _only_strikes_out(text_words, full_words)
        and not _ends_in_stray_letter(text_words, full_words)
        and _facts(full, source) <= _facts(text, source)
        and len(text) >= LEAST_SHARE * len(full)
        and repeats(text) <= repeats(full)
        and not _pads_by_repeating(text_words, full_words)
    )


def _is_plausible(sentence: Sentence, full: Draft, draft: Draft) -> bool:
    if full.log_probability - draft.log_probability > MOST_DOUBT:
        return False
    if draft.flags - {Flag.TERM_MISSED} or len(draft.missed_terms) > len(full.missed_terms):
        return False
    if draft.coverage and full.coverage:
        allowed = _unaligned_letters(sentence, full.coverage) + MOST_ADDED
        if _unaligned_letters(sentence, draft.coverage) > allowed:
            return False
    elif likeness(draft.written, full.written) < LEAST_LIKENESS:
        return False
    return is_whole(draft.written, full.written, sentence.segment.text)


def _unaligned_letters(sentence: Sentence, coverage: Coverage) -> int:
    """Counts the letters of the target that come from no word of the source."""
    codec = sentence.codec
    letters = codec.letters(1, coverage.hypothesis.tokens[len(codec.frame.forced) :])
    tokens = zip(letters, coverage.target, strict=False)
    return sum(count for count, share in tokens if share < WEAK)


def _lost_tokens(sentence: Sentence, full: Draft, draft: Draft) -> tuple[int, ...]:
    """Returns the places of the source's tokens that only the full translation attends to."""
    if not (full.coverage and draft.coverage):
        return ()
    text_range = sentence.codec.text_range(len(sentence.source))
    letters = sentence.codec.letters(0, sentence.source[text_range])
    tokens = zip(letters, full.coverage.source, draft.coverage.source, strict=True)
    return tuple(
        place
        for place, (count, full_share, share) in enumerate(tokens, text_range.start)
        if count and full_share >= COVERED and share < COVERED * full_share
    )


def _harmless_losses(
    sentence: Sentence, full: Coverage, losses: list[tuple[int, ...]]
) -> Decoding[set[tuple[int, ...]]]:
    """A word matters as far as the full translation is less likely without it in the source."""
    if len(sentence.settings.pipeline.members) > 1:
        return {()}  # An ensemble's other members cut the source elsewhere, so it can't be changed.
    distinct = list(dict.fromkeys([(), *losses]))
    sources = [
        [token for place, token in enumerate(sentence.source) if place not in loss]
        for loss in distinct
    ]
    scores = yield from sentence.score(full.hypothesis, sources)
    totals = dict(zip(distinct, map(sum, scores), strict=True))
    return {loss for loss in distinct if totals[()] - totals[loss] < MOST_NEED}


def _ngrams(text: str) -> Counter[object]:
    ngrams: Counter[object] = Counter(text[start : start + 4] for start in range(len(text)))
    ngrams.update(itertools.pairwise(words(text)))
    return ngrams


def _only_strikes_out(text: list[str], full: list[str]) -> bool:
    has_new_word = any(word not in full for word in text)
    return not has_new_word and any(len(word) > 2 and word not in text for word in full)


def _pads_by_repeating(text: list[str], full: list[str]) -> bool:
    """Tells whether it grew by saying a long word, or a pair of words, once more."""
    if len(text) <= len(full):
        return False

    def phrases(sentence: list[str]) -> Counter[object]:
        long_words = [word for word in sentence if len(word) >= LONG_WORD]
        return Counter([*long_words, *itertools.pairwise(sentence)])

    allowed = phrases(full)
    return any(count > max(allowed[phrase], 1) for phrase, count in phrases(text).items())


def _ends_in_stray_letter(text: list[str], full: list[str]) -> bool:
    last = text[-1] if text else ""
    return len(last) == 1 and last in ascii_lowercase and last not in full


def _facts(text: str, source: str) -> Counter[str]:
    """Counts its numbers and minus signs, and its ends of sentences if the source has any."""
    facts = Counter(numbers(text))
    facts["minus"] = len(_MINUS.findall(text))
    if _TERMINAL.search(source):
        facts["sentence end"] = len(_SENTENCE_END.findall(text))
        facts["last sentence end"] = bool(_LAST_SENTENCE_END.search(text))
    return facts
