"""A model with a byte fallback lacks no letter, but may write bytes that make no character."""

from dataclasses import replace

from lenbeam.backends import Result
from lenbeam.backends.requests import SearchRequest
from lenbeam.decoding.rounds import Decoding
from lenbeam.decoding.spelling import Speller, Spellings


class ByteSpeller(Speller):
    def search(self, request: SearchRequest, spellings: Spellings) -> Decoding[Result]:
        """If each hypothesis has a stray byte, it searches again with no bytes past ASCII."""
        (result,) = yield [request]
        if all(self._codec.has_stray_byte(each.tokens) for each in result.hypotheses):
            high = (token for token, byte in self._codec.byte_tokens[1].items() if byte >= 0x80)
            bans = request.bans._replace(tokens=(*request.bans.tokens, *high))
            (result,) = yield [replace(request, bans=bans)]
        return result
