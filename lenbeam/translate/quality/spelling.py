"""Lets a model write a word with a letter that its vocabulary lacks, such as Österreich with T5.

It learnt such a word with the unknown token in that place. With the token banned, it writes around
the word or leaves it out. So it may write the token, and is then asked which letter fits there.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Protocol

import regex

from lenbeam._util.patterns import pattern
from lenbeam.backends import Answer, Backend
from lenbeam.backends.requests import Bans, ScoreRequest, SearchRequest
from lenbeam.driver.decoding import Decoding, answer_to, ask
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, pieces_by_token

FIRST_NON_ASCII = 0x80
WORDS_OF_CONTEXT = 3  # Before a word whose spellings are scored. More cost time, and mend nothing.
_GAPPED_WORD = pattern(rf"(?<![\w>])(\p{{L}}*+){UNKNOWN_TEXT}(\p{{Ll}}++)")

Spellings = dict[str, str]  # For each word with an unknown token, the whole word.


class Speller(Protocol):
    def search(
        self, backend: Backend, request: SearchRequest, spellings: Spellings
    ) -> Decoding[Answer]:
        """Runs the search, and adds to `spellings` what its hypotheses need."""


def speller_for(codec: Codec, missing_letters: Mapping[str, str]) -> Speller | None:
    """Returns None if every hypothesis is text as it stands. Profile explains the letters."""
    if codec.byte_tokens[1]:
        return _ByteSpeller(codec)
    unknown = codec.tokenizer.unknown
    encode = codec.tokenizer.encode_target
    # Some members of a family have a larger vocabulary.
    forms = {
        letter: form
        for letter, form in missing_letters.items()
        if unknown in encode(letter) and unknown not in encode(form)
    }
    return _LetterSpeller(codec, forms) if forms else None


def spell(text: str, spellings: Spellings) -> str | None:
    """Returns the text with those words spelt, or None if an unknown token is left."""
    text = _GAPPED_WORD.sub(lambda word: spellings.get(word[0], word[0]), text)
    return None if UNKNOWN_TEXT in text else text


class _LetterSpeller:
    def __init__(self, codec: Codec, forms: Mapping[str, str]) -> None:
        self._codec = codec
        self._forms = forms
        self._unknown = codec.tokenizer.unknown
        self._pieces_with = cache(self._find_pieces_with)

    def search(
        self, backend: Backend, request: SearchRequest, spellings: Spellings
    ) -> Decoding[Answer]:
        """If an unknown token cannot be spelt, it searches again with that token banned."""
        allowing = request.with_bans(_without_ban(request.bans, self._unknown))
        answer = yield from answer_to(backend, allowing)
        words = self._gapped_words(answer)
        if words is None:
            return (yield from answer_to(backend, request))
        for word in words:
            spellings[word[0]] = yield from self._likeliest_spelling(backend, allowing, word)
        return answer

    def _gapped_words(self, answer: Answer) -> list[regex.Match[str]] | None:
        """Returns each where the best hypothesis has it, or None if one cannot be spelt."""
        words: dict[str, regex.Match[str]] = {}
        for hypothesis in answer.hypotheses:
            if self._unknown not in hypothesis.tokens:
                continue
            text = self._codec.decode(hypothesis.tokens)
            if UNKNOWN_TEXT in _GAPPED_WORD.sub("", text):
                return None
            for word in _GAPPED_WORD.finditer(text):
                if not self._choices(word):
                    return None
                words.setdefault(word[0], word)
        return list(words.values())

    def _choices(self, word: regex.Match[str]) -> dict[str, str]:
        """Returns its possible spellings, each with the form that the model can score."""
        head, rest = word.groups()
        return {
            head + letter + rest: head + form + rest
            for letter, form in self._forms.items()
            if letter.islower() or not head
        }

    def _likeliest_spelling(
        self, backend: Backend, search: SearchRequest, word: regex.Match[str]
    ) -> Decoding[str]:
        choices = self._choices(word)
        *words_before, start_of_word = word.string[: word.start()].split(" ")
        before = " ".join([*words_before[-WORDS_OF_CONTEXT:], start_of_word])
        requests = [self._score_request(search, before + form) for form in choices.values()]
        answers = yield from ask(backend, requests)
        merits = [
            (sum(answer.log_probabilities) + self._known_start(form), spelling)
            for (spelling, form), answer in zip(choices.items(), answers, strict=True)
        ]
        _, spelling = max(merits)
        return spelling

    def _score_request(self, search: SearchRequest, beginning: str) -> ScoreRequest:
        with_eos = self._codec.target(beginning) or []
        tokens = with_eos[:-1][: search.cap]
        return ScoreRequest(search.source, search.start, tokens, search.bans.tokens)

    def _known_start(self, word: str) -> int:
        """Returns how many of its first letters some token has in a row.

        The model has seldom seen the word in this form, so its score alone is a poor guide.
        """
        pieces = self._pieces_with(word[0])
        for count in range(len(word)):
            if word[: count + 1] not in pieces:
                return count
        return len(word)

    def _find_pieces_with(self, letter: str) -> str:
        _, target = pieces_by_token(self._codec.tokenizer)
        return " ".join(piece for piece in target.values() if letter in piece)


class _ByteSpeller:
    """A model with a byte fallback lacks no letter, but may write bytes that make no character."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec

    def search(
        self, backend: Backend, request: SearchRequest, spellings: Spellings
    ) -> Decoding[Answer]:
        """If each hypothesis has a stray byte, it searches again with no bytes past ASCII."""
        answer = yield from answer_to(backend, request)
        if all(self._codec.has_stray_byte(each.tokens) for each in answer.hypotheses):
            _, byte_tokens = self._codec.byte_tokens
            non_ascii = [token for token, byte in byte_tokens.items() if byte >= FIRST_NON_ASCII]
            bans = request.bans._replace(tokens=(*request.bans.tokens, *non_ascii))
            answer = yield from answer_to(backend, request.with_bans(bans))
        return answer


@lru_cache(16)
def _without_ban(bans: Bans, allowed: int | None) -> Bans:
    return bans._replace(tokens=tuple(token for token in bans.tokens if token != allowed))
