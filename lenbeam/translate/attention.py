"""Attention comes from a second pass along each hypothesis, so a search never pays for it."""

from collections.abc import Callable, Mapping
from contextlib import closing

from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import ScoreRequest, SearchRequest
from lenbeam.driver.decoding import Ask, Decoding, Output, Together, ask
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, WORD_START
from lenbeam.tokenizers.words import WordTokenizer


def with_attention(
    decoding: Decoding[Output], eos: int, is_wanted: Callable[[Hypothesis], bool]
) -> Decoding[Output]:
    """Runs the decoding, and gives the wanted hypotheses of its answers their attention."""
    reply = None
    with closing(decoding):
        while True:
            try:
                wait = decoding.send(reply)
            except StopIteration as stop:
                output: Output = stop.value
                return output
            if isinstance(wait, Together):
                wait = Together([with_attention(each, eos, is_wanted) for each in wait.decodings])
            reply = yield wait
            if isinstance(wait, Ask):
                yield from _add_attention(wait, reply, eos, is_wanted)


def _add_attention(
    asked: Ask, answers: list[Answer], eos: int, is_wanted: Callable[[Hypothesis], bool]
) -> Decoding[None]:
    places = []
    requests = []
    for search, answer in zip(asked.requests, answers, strict=True):
        if not isinstance(search, SearchRequest):
            continue
        for rank, hypothesis in enumerate(answer.hypotheses):
            if is_wanted(hypothesis):
                places.append((answer.hypotheses, rank))
                target = hypothesis.whole(eos)
                requests.append(ScoreRequest(search.source, search.start, target, attends=True))
    scores = yield from ask(asked.backend, requests)
    for (hypotheses, rank), score in zip(places, scores, strict=True):
        hypotheses[rank] = hypotheses[rank]._replace(attention=score.attention)


def replace_unknown(
    codec: Codec, source: str, hypothesis: Hypothesis, dictionary: Mapping[str, str]
) -> str:
    """Returns the hypothesis as text, with a word in place of each unknown token.

    That is the source word with the most attention, or its translation if the dictionary has one.
    """
    tokenizer = codec.tokenizer
    assert isinstance(tokenizer, WordTokenizer)
    assert hypothesis.attention is not None
    pieces = codec.source_pieces(source)[:-1]  # Without EOS.
    words = [piece.removeprefix(WORD_START) for piece in pieces]
    positions = _copyable_positions(words, codec.source(source) or [], tokenizer.unknown)
    replacements = {}
    for step, token in enumerate(hypothesis.tokens):
        if token == tokenizer.unknown:
            weights = hypothesis.attention[step]
            word = words[max(positions, key=weights.__getitem__)]
            replacements[step] = dictionary.get(word, dictionary.get(word.lower(), word))
    return tokenizer.decode(hypothesis.tokens, replacements)


def _copyable_positions(words: list[str], tokens: list[int], unknown: int | None) -> list[int]:
    """Returns the source's positions without its known punctuation, unless that is all it has."""
    positions = []
    for position, (word, token) in enumerate(zip(words, tokens, strict=False)):
        is_word = word[:1].isalnum() or token == unknown
        if is_word and word != UNKNOWN_TEXT:
            positions.append(position)
    return positions or list(range(len(words)))
