"""Finds the heads of cross-attention that align words, in any model and with no labels.

The model translates short lists of its commonest words. A token that it writes whenever a word is
in the list, and hardly ever else, is that word's translation. The heads that point from the one to
the other are the ones to use.
"""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam.backends import Backend, Hypothesis
from lenbeam.backends.requests import Bans, Prefix, ScoreRequest, SearchRequest
from lenbeam.length.policies import NoPenalty
from lenbeam.text.alignment import FLOOR
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.tokenizer import bare
from lenbeam.translate.members import EnsembleMembers

METHOD = 1  # What was found is cached under this number.
WORDS, LISTS, LIST_WORDS = 32, 48, 5
LONG_WORD = 5  # In letters. Shorter ones are mostly articles and the like.
LEAST_DICE, LEAST_SEEN, LEAST_PAIRS = 0.7, 3, 12
MOST_HEADS, NEARLY_BEST = 4, 0.8
USABLE, TRUSTED = 0.35, 0.6  # Strengths. Chance gives about 0.2.


class Heads(NamedTuple):
    numbers: tuple[int, ...]
    # 1 if a token's attention is that of the step that reads it, and 0 of the one that writes it.
    shift: int
    strength: float  # The share of their attention that they gave to the right word.

    @property
    def are_trusted(self) -> bool:
        """Whether they are good enough to judge a translation by."""
        return self.strength >= TRUSTED

    def weights(self, found: Hypothesis, codec: Codec, size: int) -> NDArray[np.float32]:
        """[token, source token] for the text alone, of a source of that size."""
        assert found.aligned is not None
        rows = found.aligned[len(codec.frame.forced) + self.shift : len(found.tokens) + self.shift]
        return rows[:, codec.text_range(size)]


def find_heads(backend: Backend, members: EnsembleMembers) -> Heads | None:
    """None if the model shows no alignment. An ensemble has its first model's attention."""
    spec, codec = members.spec(), members[0].codec
    if not (spec.attends() and spec.translates()):
        return None
    chance, words = random.Random(0), _common_words(codec)
    size = min(LIST_WORDS, len(words) // 2, spec.max_source - codec.overhead() - 1)
    texts = [" ".join(chance.sample(words, size)) for _ in range(LISTS if size > 1 else 0)]
    tables = NoPenalty().tables(min(4 * LIST_WORDS, spec.max_target))
    bans = Bans(tuple({spec.pad, spec.unknown} - {spec.eos, None}))  # type: ignore[arg-type]
    sources = [codec.source(text) or codec.blank_source() for text in texts]
    if any(map(members.fault, texts, sources)):
        return None
    searches = [
        SearchRequest(joined, spec.start, tables, 1, prefix=Prefix(codec.frame.forced), bans=bans)
        for joined in map(members.joined, texts, sources)
    ]
    results = backend.submit(searches, urgent=True).wait()
    targets = [each.hypotheses[0].whole(spec.eos) if each.hypotheses else [] for each in results]
    pairs = _translated([source[codec.text_range(len(source))] for source in sources], targets)
    if sum(map(len, pairs.values())) < LEAST_PAIRS:
        return None
    every = tuple(range(spec.cross_heads() if len(members) == 1 else 1))
    scores = [
        ScoreRequest(searches[n].source, spec.start, targets[n], (), True, every, True)
        for n in pairs
    ]
    shares = []  # [pair, shift, head]
    for number, result in zip(pairs, backend.submit(scores, urgent=True).wait(), strict=True):
        assert result.attention is not None
        weights = result.attention[:, :, codec.text_range(len(sources[number]))]
        weights = weights / (weights.sum(axis=2, keepdims=True) + 2 * FLOOR)
        shares += [weights[row : row + 2, :, column] for row, column in pairs[number]]
    means = np.mean(shares, axis=0)
    shift = int(means.max(axis=1).argmax())
    ranked = np.argsort(-means[shift], kind="stable")[:MOST_HEADS].tolist()
    best = [head for head in ranked if means[shift, head] >= NEARLY_BEST * means.max()]
    strength = round(float(means[shift, best].mean()), 2)
    return Heads(tuple(best), shift, strength) if strength >= USABLE else None


def _common_words(codec: Codec) -> list[str]:
    """Tokenizers number their commonest pieces first. Each of these is one token."""
    pieces = codec.tokenizer.vocabularies()[0].items()
    ranked = (
        (len(piece) <= LONG_WORD, token, piece) for piece, token in pieces if piece[1:].isalpha()
    )
    words = ((bare(piece), token) for _, token, piece in sorted(ranked))
    whole = (word for word, token in words if codec.tokenizer.encode(f" {word}")[-1:] == [token])
    return list(itertools.islice(whole, WORDS))


def _translated(
    sources: list[list[int]], targets: list[list[int]]
) -> dict[int, list[tuple[int, int]]]:
    """For each list that has any: the places of a token and of the word that it translates."""
    read, written = (Counter(t for each in side for t in set(each)) for side in (sources, targets))
    both = Counter(
        pair
        for source, target in zip(sources, targets, strict=True)
        for pair in itertools.product(set(source), set(target))
    )
    found: dict[int, list[tuple[int, int]]] = {}
    for number, (source, target) in enumerate(zip(sources, targets, strict=True)):
        for row, token in enumerate(target[:-1]):
            dice = [2 * both[word, token] / (read[word] + written[token]) for word in source]
            is_clear = target.count(token) == 1 and LEAST_SEEN <= written[token] < 0.8 * LISTS
            if is_clear and max(dice, default=0) >= LEAST_DICE:
                found.setdefault(number, []).append((row, dice.index(max(dice))))
    return found
