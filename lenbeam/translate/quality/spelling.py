"""Lets a model write a word with a letter that its vocabulary lacks, such as Österreich with T5.

It learnt such a word with the unknown token in that place. With the token banned, it writes around
the word or leaves it out. So it may write the token, and is then asked which letter fits there.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

import regex

from lenbeam._util.patterns import pattern
from lenbeam.backends import Answer, Backend
from lenbeam.backends.requests import Bans, ScoreRequest, SearchRequest
from lenbeam.driver.decoding import Decoding, ask
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT

_GAPPED = pattern(rf"(?<![\w>])(\p{{L}}*+){UNKNOWN_TEXT}(\p{{Ll}}++)")

Spellings = dict[str, str]  # For each word with an unknown token, the whole word.


def spell(text: str, spellings: Spellings) -> str | None:
    """None if an unknown token is left."""
    text = _GAPPED.sub(lambda word: spellings.get(word[0], word[0]), text)
    return None if UNKNOWN_TEXT in text else text


@lru_cache(16)
def _allowing(allowed: int | None, bans: Bans) -> Bans:
    return bans._replace(tokens=tuple(token for token in bans.tokens if token != allowed))


class Speller:
    def __init__(self, codec: Codec, forms: Mapping[str, str]) -> None:
        self._codec, self._unknown = codec, codec.tokenizer.unknown
        encode = codec.tokenizer.encode_target
        self.lost = {
            letter: form
            for letter, form in forms.items()
            if self._unknown in encode(letter) and self._unknown not in encode(form)
        }

    def search(
        self, backend: Backend, request: SearchRequest, spellings: Spellings
    ) -> Decoding[Answer]:
        """Adds to `spellings` what the result needs. Failing that, the token stays banned."""
        allowing = replace(request, bans=_allowing(self._unknown, request.bans))
        (result,) = yield from ask(backend, [allowing])
        if not any(self._unknown in each.tokens for each in result.hypotheses):
            return result
        texts = [
            self._codec.decode(h.tokens) for h in result.hypotheses if self._unknown in h.tokens
        ]
        # Each word where the best hypothesis has it.
        words = {word[0]: word for text in texts[::-1] for word in _GAPPED.finditer(text)}
        stray = any(UNKNOWN_TEXT in _GAPPED.sub("", text) for text in texts)
        if stray or not all(map(self._choices, words.values())):
            (result,) = yield from ask(backend, [request])
            return result
        for word in words.values():
            choices, before = self._choices(word), word.string[: word.start()]
            requests = [self._scoring(allowing, before + form) for form in choices.values()]
            results = yield from ask(backend, requests)
            merits = (
                sum(each.log_probabilities) + self._known_start(form)
                for form, each in zip(choices.values(), results, strict=True)
            )
            spellings[word[0]] = max(zip(merits, choices, strict=True))[1]
        return result

    def _choices(self, word: regex.Match[str]) -> dict[str, str]:
        """Its spellings, each with the form that the model can score."""
        head, rest = word.groups()
        return {
            head + letter + rest: head + form + rest
            for letter, form in self.lost.items()
            if letter.islower() or not head
        }

    @cached_property
    def _vocabulary(self) -> str:
        return " ".join(self._codec.tokenizer.vocabularies()[1])

    def _known_start(self, word: str) -> int:
        """How many of its first letters some token has in a row.

        The model has seldom seen the word in this form, so its score alone is a poor guide.
        """
        unknown = (end for end in range(len(word)) if word[: end + 1] not in self._vocabulary)
        return next(unknown, len(word))

    def _scoring(self, request: SearchRequest, text: str) -> ScoreRequest:
        """For the log-probability of that beginning."""
        tokens = (self._codec.target(text) or [])[:-1][: request.cap]
        return ScoreRequest(request.source, request.start, tokens, request.bans.tokens)


class ByteSpeller(Speller):
    """A model with a byte fallback lacks no letter, but may write bytes that make no character."""

    def search(
        self, backend: Backend, request: SearchRequest, spellings: Spellings
    ) -> Decoding[Answer]:
        """If each hypothesis has a stray byte, it searches again with no bytes past ASCII."""
        (result,) = yield from ask(backend, [request])
        if all(self._codec.has_stray_byte(each.tokens) for each in result.hypotheses):
            high = (token for token, byte in self._codec.byte_tokens[1].items() if byte >= 0x80)
            bans = request.bans._replace(tokens=(*request.bans.tokens, *high))
            (result,) = yield from ask(backend, [replace(request, bans=bans)])
        return result
