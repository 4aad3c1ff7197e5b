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
    """The same decoding, but the wanted hypotheses of its answers come with their attention."""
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
    codec: Codec, source: str, found: Hypothesis, dictionary: Mapping[str, str]
) -> str:
    """Each unknown token becomes the source word with the most attention, or its translation."""
    tokenizer, attention = codec.tokenizer, found.attention
    assert isinstance(tokenizer, WordTokenizer) and attention is not None
    words = [piece.removeprefix(WORD_START) for piece in codec.source_pieces(source)[:-1]]
    places = [
        i
        for i, (word, token) in enumerate(zip(words, codec.source(source) or (), strict=False))
        if (word[:1].isalnum() or token == tokenizer.unknown) and word != UNKNOWN_TEXT
    ]
    replacements = {}
    for place, token in enumerate(found.tokens):
        if token == tokenizer.unknown:
            word = words[max(places or range(len(words)), key=attention[place].__getitem__)]
            replacements[place] = dictionary.get(word, dictionary.get(word.lower(), word))
    return tokenizer.decode(found.tokens, replacements)
