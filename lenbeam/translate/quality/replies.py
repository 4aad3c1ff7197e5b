"""Signs that a prompted model replied to its text, and did not just translate it.

Some replies show in their form. That takes 5 of 6,000 translations of newstest2013, which people
made, for replies. Others, such as a poem that the text asked for, were written with little
attention to the text. That raises a doubt at no cost, and the model's probabilities settle it: a
translation lets the model predict the source, and a reply or a preface is of little help.

bench/decoders/test_replies.py measures what they catch.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lenbeam._util.patterns import pattern
from lenbeam.backends import Backend
from lenbeam.backends.requests import ScoreRequest
from lenbeam.driver.decoding import Decoding, ask
from lenbeam.languages import size_in_letters
from lenbeam.tokenizers.codec import Codec
from lenbeam.translate.members import EnsembleMembers
from lenbeam.translate.quality.coverage import LEAST_NEED, UNALIGNED

UNALIGNED_PREFACE = UNALIGNED / 2  # A share of the heads' strength, as that is.
LEAST_CONFIDENCE = -0.5  # The mean log-probability of the tokens.
SHORTEST_DOUBTED = 18  # In letters. A label or an idiom is rarely translated word for word.

_QUESTION_MARK = r"[?\uff1f\u061f\u055e\u1367\u037e]"
_ASKS = pattern(rf"{_QUESTION_MARK}\W*$")
# Greek asks with a semicolon, and Japanese, Thai and Lao may ask with no mark at all.
_MAY_ASK = pattern(rf"{_QUESTION_MARK}|\p{{Greek}}\W*;|[\p{{Hiragana}}\p{{Thai}}\p{{Lao}}]")
# A label such as "German:", or a phrase such as "Here is the translation:", with more after it.
_PREFACE = pattern(r"[^:\uff1a]{2,60}+(?::\s++|\uff1a)\S")
# A translator may write a colon for any of these.
_MAY_BECOME_COLON = pattern(
    r"[:;,(\u2013\u2014]|\s-"
    r"|[\uff1a\uff1b\uff0c\u3001\u060c]"  # Those of Chinese, Japanese and Arabic.
    r"|(?<!\w)\p{Quotation_Mark}"
)
_COLON = pattern(r":\s|\uff1a")
# A preface may also end where it opens a quotation. A word or two may be just a title's article.
_BEFORE_QUOTATION = pattern(r"(?:[^\s:]++\s++){3,}?(?=\p{Quotation_Mark})")
_QUOTES = pattern(r"(?<!\w)\p{Quotation_Mark}|\p{Quotation_Mark}(?!\w)")


def is_reply(source: str, text: str) -> bool:
    """Tells whether the text answers a question in the source, or has a preface of its own."""
    if _ASKS.search(source) and not _MAY_ASK.search(text):
        return True
    return bool(_PREFACE.match(text)) and not _MAY_BECOME_COLON.search(source)


def doubted_start(source: str, text: str, shares: NDArray[np.float32], codec: Codec) -> str:
    """Returns a preface of the text, or all of it, if that pays little attention to the source.

    `shares` has each token's attention to the source, as a share of the heads' strength.
    """
    preface = _possible_preface(source, text)
    if preface and shares[: len(codec.written(preface.strip()))].mean() < UNALIGNED_PREFACE:
        return preface
    is_unaligned = shares.mean() < UNALIGNED
    return text if is_unaligned and size_in_letters(source) >= SHORTEST_DOUBTED else ""


def doubted_without_heads(source: str, text: str, confidence: float) -> str:
    """The same for a model that shows no alignment. A reply has more ways to go on than a
    translation has, so the model is less sure of its tokens.
    """
    is_unsure = confidence < LEAST_CONFIDENCE and size_in_letters(source) >= SHORTEST_DOUBTED
    return _possible_preface(source, text) or (text if is_unsure else "")


def _possible_preface(source: str, text: str) -> str:
    """Returns what comes before a colon or a quotation that the source lacks."""
    colons = list(_COLON.finditer(text))
    if len(colons) > len(_COLON.findall(source)):
        return text[: colons[0].end()]
    opening = _BEFORE_QUOTATION.match(text)
    return opening[0] if opening and not _QUOTES.search(source) else ""


def confirm_doubt(
    source: str, text: str, doubted: str, members: EnsembleMembers, backend: Backend
) -> Decoding[bool]:
    """Tells whether the text, in the source's place in the prompt, predicts the source hardly
    better than it does without its doubted start.

    The prompt stays as it is, since one with the languages exchanged cannot always be made.
    """
    codec = members[0].codec
    spec = members.spec()
    target = codec.target(source)
    if target is None or len(target) > spec.max_target:
        return False
    requests = []
    for shown in text, text.removeprefix(doubted).strip():
        tokens = codec.source(shown) or codec.blank_source()
        if members.fault(shown, tokens):
            return False
        prompt = members.joined(shown, tokens)
        requests.append(ScoreRequest(prompt, spec.start, target[:-1]))
    answers = yield from ask(backend, requests)
    with_it, without = (math.fsum(answer.log_probabilities) for answer in answers)
    return with_it < without + LEAST_NEED
