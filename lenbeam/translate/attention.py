"""Attention comes from a second pass along each hypothesis, so a search never pays for it."""

from collections.abc import Callable, Mapping

from lenbeam.backends import Hypothesis
from lenbeam.backends.requests import ScoreRequest, SearchRequest
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, WORD_START
from lenbeam.tokenizers.words import WordTokenizer
from lenbeam.translate.rounds import Answer, Decoding


def with_attention(
    decoding: Decoding[Answer], eos: int, is_wanted: Callable[[Hypothesis], bool]
) -> Decoding[Answer]:
    """The same decoding, but the wanted hypotheses of its results come with their attention."""
    try:
        requests = next(decoding)
        while True:
            results = yield requests
            wanted = [
                (request, result.hypotheses, rank, found)
                for request, result in zip(requests, results, strict=True)
                if isinstance(request, SearchRequest)
                for rank, found in enumerate(result.hypotheses)
                if is_wanted(found)
            ]
            scored = yield [
                ScoreRequest(request.source, request.start, found.whole(eos), attends=True)
                for request, _, _, found in wanted
            ]
            for (_, hypotheses, rank, found), result in zip(wanted, scored, strict=True):
                hypotheses[rank] = found._replace(attention=result.attention)
            requests = decoding.send(results)
    except StopIteration as stop:
        answer: Answer = stop.value
        return answer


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
