"""Searches for a sentence's translation, checks it, and runs the retries that its flags ask for."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import Struct, structs

from lenbeam.backends import Answer
from lenbeam.backends.requests import Draws, Pruning, SearchRequest
from lenbeam.driver.decoding import Decoding, together
from lenbeam.options import Sampling
from lenbeam.pieces import merged, unprotected
from lenbeam.results import Flag
from lenbeam.tokenizers.codec import Codec
from lenbeam.translate.quality import repairs
from lenbeam.translate.quality.checks import Expectation, breaks_off
from lenbeam.translate.quality.coverage import confirm
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.search.asked_length import search_for_length
from lenbeam.translate.sentence import Sentence


class Decoded(Struct, frozen=True):
    sentence: Sentence  # As it was shown for these drafts.
    drafts: list[Draft]
    predicted_length: int | None
    needs_cutting: bool = False  # Its translation broke off, and no other search would get further.


class _Goal(Struct, frozen=True):
    """What every search for one sentence has in common."""

    draft_count: int
    length: float | None  # The caller's own, in place of the predicted one.
    expected: Expectation | None  # None switches the checks of length and meaning off.
    # Of the second looks, by what the model saw and wrote. A retry often finds the same again.
    verdicts: dict[tuple[str, str], bool] = {}


def decode(sentence: Sentence, length: float | None, count: int) -> Decoding[Decoded]:
    """Returns up to `count` drafts, best first. `length` takes the place of the predicted one."""
    if not sentence.source:
        segment = sentence.segment
        as_it_is = Draft(segment.text, restored=merged(unprotected(segment.pieces)))
        return Decoded(sentence, [as_it_is], None)
    sampling = sentence.settings.options.sampling
    if sampling:
        return (yield from _sample(sentence, sampling, length))
    if length is None or not sentence.settings.pipeline.countdowns:
        answer = yield from sentence.search(sentence.request(length))
    else:
        answer = yield from search_for_length(sentence, length)
        if not answer.hypotheses:
            free = replace(sentence, settings=sentence.settings.without_target_lengths)
            return (yield from decode(free, None, count))
    goal = _Goal(count, length, _expectation(sentence, length, answer))
    drafts = yield from _ranked_drafts(sentence, answer, goal)
    if not drafts or not drafts[0].flags:
        return Decoded(sentence, drafts, answer.predicted_length)

    if not _is_beyond_repair(sentence, drafts[0], goal):
        search = functools.partial(_retry, sentence, goal)
        profile = sentence.settings.pipeline.profile
        best = yield from repairs.repair(repairs.Attempt(drafts), search, goal.expected, profile)
        sentence, drafts = sentence.presented(best.presentation), best.drafts
    needs_cutting = _broke_off(sentence, drafts[0], goal)
    return Decoded(sentence, drafts, answer.predicted_length, needs_cutting)


def _sample(sentence: Sentence, sampling: Sampling, length: float | None) -> Decoding[Decoded]:
    """Samples stay in their order and get no repair, since a choice among them would be a bias."""
    request = replace(sentence.request(length), beam=1, n_best=1)
    searches = []
    for number in range(sentence.settings.options.n_best):
        draws = Draws.of(sampling, sentence.source, number, request.cap)
        searches.append(sentence.search(replace(request, draws=draws)))
    answers = yield from together(searches)
    drafts = [draft for answer in answers for draft in sentence.drafts(answer)]
    return Decoded(sentence, drafts, answers[0].predicted_length)


def _expectation(sentence: Sentence, length: float | None, answer: Answer) -> Expectation | None:
    settings = sentence.settings
    caller_sets_length = length is not None or settings.lengths.min_length > 1
    if caller_sets_length or not settings.reader:
        return None
    expected = Expectation.of(answer.predicted_length, sentence.size())
    if settings.lengths.max_length:
        return structs.replace(expected, length=min(expected.length, settings.lengths.max_length))
    return expected


def _ranked_drafts(sentence: Sentence, answer: Answer, goal: _Goal) -> Decoding[list[Draft]]:
    """Returns the checked drafts of one search. Where text is handled, sound ones come first."""
    settings = sentence.settings
    drafts = sentence.drafts(answer, goal.expected, with_coverage=goal.expected is not None)
    if not settings.reader:
        return list(itertools.islice(drafts, goal.draft_count))
    if sentence.presentation.framing:  # Some hypotheses differ in the framing alone.
        drafts = distinct(drafts)
    best = next(drafts, None)
    if best is None:
        return []
    if not best.flags and goal.draft_count == 1:
        return [best]
    if best.flags and _is_beyond_repair(sentence, best, goal):
        return [best]
    # The best draft gets the benefit of a second look. To the others, suspicion is enough.
    if Flag.UNFAITHFUL in best.flags:
        pair = sentence.shown, best.written
        if pair not in goal.verdicts:
            goal.verdicts[pair] = yield from is_unfaithful(sentence, best)
        if not goal.verdicts[pair]:
            best.flags -= {Flag.UNFAITHFUL}
    tolerated = {Flag.LENGTH_CAP} if settings.lengths.max_length else set()
    return repairs.sound_first(itertools.chain([best], drafts), goal.draft_count, tolerated)


def distinct(drafts: Iterable[Draft]) -> Iterator[Draft]:
    """Yields the first draft with each text."""
    seen = set()
    for draft in drafts:
        if draft.text not in seen:
            seen.add(draft.text)
            yield draft


def is_unfaithful(sentence: Sentence, draft: Draft) -> Decoding[bool]:
    """Takes a second look at a draft that its attention makes suspect."""
    if draft.is_reply:
        return True
    if draft.doubted:
        return (yield from sentence.confirm_doubt(draft))
    assert draft.coverage
    if len(sentence.settings.pipeline.members) > 1:
        return True  # An ensemble's other members cut the source elsewhere, so it can't be changed.
    return (yield from confirm(draft.coverage, sentence.source, sentence.codec, sentence.score))


def _broke_off(sentence: Sentence, draft: Draft, goal: _Goal) -> bool:
    return goal.expected is not None and breaks_off(draft, sentence.criteria())


def _is_beyond_repair(sentence: Sentence, draft: Draft, goal: _Goal) -> bool:
    """If the best hypothesis broke off, those that did not have mostly left something out."""
    return Flag.LOOP not in draft.flags and _broke_off(sentence, draft, goal)


def _retry(first: Sentence, goal: _Goal, retry: repairs.Retry) -> Decoding[list[Draft]]:
    """Gives no drafts if the model cannot take the sentence in that presentation."""
    sentence = first.presented(retry.presentation)
    members = sentence.settings.pipeline.members
    if not sentence.source or members.fault(sentence.shown, sentence.source):
        return []
    answer = yield from sentence.search(_retry_request(sentence, goal, retry))
    return (yield from _ranked_drafts(sentence, answer, goal))


def _retry_request(sentence: Sentence, goal: _Goal, retry: repairs.Retry) -> SearchRequest:
    settings = sentence.settings
    request = sentence.request(goal.length)
    if retry.widens:
        request = repairs.widened(request)
    if retry.window:
        limit = settings.lengths.max_length or settings.pipeline.spec.max_target
        request = repairs.steered(request, retry.window, limit)
    if retry.bans_copying:
        bans = request.bans._replace(sequences=_word_joints(sentence.codec, sentence.shown))
        request = request.with_bans(bans)
    if not retry.may_prune:
        request = replace(request, pruning=Pruning())
    return request


def _word_joints(codec: Codec, source: str) -> tuple[tuple[int, ...], ...]:
    """Returns each word's last token with the first of the next word, if that is in lower case."""
    encode = codec.tokenizer.encode_target
    words = source.split()
    tokens = encode(source)
    joints = []
    for count in range(1, len(words)):
        end = len(encode(" ".join(words[:count])))
        joint = tokens[end - 1 : end + 1]
        if words[count][0].islower() and len(joint) == 2:
            joints.append(tuple(joint))
    return tuple(joints)
