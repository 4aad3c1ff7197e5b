"""Finds the heads of cross-attention that align words, in any model and with no labels.

The model translates short lists of its commonest words. A token that it writes whenever a word is
in the list, and hardly ever else, is that word's translation. The heads that point from the one to
the other are the ones to use, unless the model's family has a head that was trained to align.
"""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam._util.patterns import pattern
from lenbeam.backends import Backend, Hypothesis
from lenbeam.backends.requests import Bans, Prefix, ScoreRequest, SearchRequest
from lenbeam.languages import is_in_script, size_in_letters
from lenbeam.length.policies import NoPenalty
from lenbeam.text.alignment import FLOOR
from lenbeam.tokenizers.codec import Codec
from lenbeam.tokenizers.origins import SOURCE, rank
from lenbeam.tokenizers.tokenizer import bare
from lenbeam.translate.members import EnsembleMembers

METHOD = 2  # What was found is cached under this number.
WORDS = 32
LISTS = 48
WORDS_IN_LIST = 5
LONG_WORD = 5  # In letters. Shorter ones are mostly articles and the like.
LEAST_DICE = 0.7  # Of the lists that have a word, and those whose translations have a token.
# A token says nothing if it is in fewer translations than the first, or in more than the second.
FEWEST_USES = 3
MOST_USES = 0.8 * LISTS
FEWEST_LINKS = 12
MOST_HEADS = 4
NEARLY_BEST = 0.8
# Strengths. Chance gives about 0.2.
USABLE = 0.35
TRUSTED = 0.6
LEAST_GUIDED = 0.5  # Of the best head's strength. With less, the guided head was never trained so.

_LETTERS = pattern(r"[\p{L}\p{M}]++")


class Heads(NamedTuple):
    numbers: tuple[int, ...]
    # 1 if a token's attention is that of the step that reads it, and 0 of the one that writes it.
    shift: int
    strength: float  # The share of their attention that they gave to the right word.

    @property
    def are_trusted(self) -> bool:
        """Whether they are good enough to judge a translation by."""
        return self.strength >= TRUSTED

    def weights(self, hypothesis: Hypothesis, codec: Codec, size: int) -> NDArray[np.float32]:
        """Returns [target token, source token] for the text alone, in a source of that size."""
        assert hypothesis.aligned is not None
        first = len(codec.frame.forced) + self.shift
        end = len(hypothesis.tokens) + self.shift
        return hypothesis.aligned[first:end, codec.text_range(size)]


class _Probe(NamedTuple):
    """A list of words, and what the model made of it."""

    request: SearchRequest
    text_range: slice  # Where its words lie in the source.
    words: list[int]
    target: list[int]  # With EOS.


def find_heads(
    backend: Backend, members: EnsembleMembers, language: str | None, guided: int | None
) -> Heads | None:
    """Returns None if the model shows no alignment. An ensemble has its first model's attention.

    `language` is the source's, if that is known. For `guided`, see Profile.
    """
    spec = members.spec()
    if not (spec.attends() and spec.translates()):
        return None
    if len(members) > 1:
        guided = None
    probes = _translate_word_lists(backend, members, language)
    links = _known_links(probes)
    if sum(map(len, links)) < FEWEST_LINKS:
        return None if guided is None else Heads((guided,), 0, USABLE)
    head_count = spec.cross_heads() if len(members) == 1 else 1
    strengths = _strengths(backend, probes, links, head_count)
    if guided is not None and strengths[0, guided] >= LEAST_GUIDED * strengths.max():
        return Heads((guided,), 0, max(round(float(strengths[0, guided]), 2), USABLE))
    return _best_heads(strengths)


def _translate_word_lists(
    backend: Backend, members: EnsembleMembers, language: str | None
) -> list[_Probe]:
    """Returns none if the model's vocabulary or its limits leave no room for such lists."""
    spec = members.spec()
    codec = members[0].codec
    words = common_words(codec, language)
    size = min(WORDS_IN_LIST, len(words) // 2, spec.max_source - codec.overhead() - 1)
    if size < 2:
        return []
    chance = random.Random(0)
    texts = [" ".join(chance.sample(words, size)) for _ in range(LISTS)]
    sources = [codec.source(text) or codec.blank_source() for text in texts]
    if any(map(members.fault, texts, sources)):
        return []

    tables = NoPenalty().tables(min(4 * WORDS_IN_LIST, spec.max_target))
    prefix = Prefix(codec.frame.forced)
    special = {token for token in (spec.pad, spec.unknown) if token is not None}
    bans = Bans(tuple(special - {spec.eos}))
    requests = [
        SearchRequest(source, spec.start, tables, beam=1, prefix=prefix, bans=bans)
        for source in map(members.joined, texts, sources)
    ]
    answers = backend.submit(requests, urgent=True).wait()
    probes = []
    for request, source, answer in zip(requests, sources, answers, strict=True):
        text_range = codec.text_range(len(source))
        target = answer.hypotheses[0].whole(spec.eos) if answer.hypotheses else []
        probes.append(_Probe(request, text_range, source[text_range], target))
    return probes


def common_words(codec: Codec, language: str | None) -> list[str]:
    """Returns words of one token each, long ones first, in the script of the source language.

    A vocabulary may serve both sides, and then the target's words are as common in it.
    """
    tokenizer = codec.tokenizer
    vocabulary, _ = tokenizer.vocabularies()
    ranked = sorted(
        (size_in_letters(piece) <= LONG_WORD, rank(tokenizer, SOURCE, token), token, piece)
        for piece, token in vocabulary.items()
        if _LETTERS.fullmatch(piece, 1)
    )
    words = []
    for _, _, token, piece in ranked:
        word = bare(piece)
        if not word or (language and not is_in_script(language, word[-1])):
            continue
        if tokenizer.encode(f" {word}")[-1:] == [token]:
            words.append(word)
        if len(words) == WORDS:
            break
    return words


def _known_links(probes: list[_Probe]) -> list[list[tuple[int, int]]]:
    """Returns, for each probe, the places of a target token and of the word that it translates."""
    word_uses, token_uses = Counter[int](), Counter[int]()
    joint_uses = Counter[tuple[int, int]]()
    for probe in probes:
        words, tokens = set(probe.words), set(probe.target)
        word_uses.update(words)
        token_uses.update(tokens)
        joint_uses.update(itertools.product(words, tokens))

    def dice(word: int, token: int) -> float:
        return 2 * joint_uses[word, token] / (word_uses[word] + token_uses[token])

    def links_in(probe: _Probe) -> list[tuple[int, int]]:
        links = []
        for row, token in enumerate(probe.target[:-1]):
            if probe.target.count(token) > 1 or not FEWEST_USES <= token_uses[token] < MOST_USES:
                continue
            scores = [dice(word, token) for word in probe.words]
            if max(scores, default=0) >= LEAST_DICE:
                links.append((row, scores.index(max(scores))))
        return links

    return list(map(links_in, probes))


def _strengths(
    backend: Backend, probes: list[_Probe], links: list[list[tuple[int, int]]], head_count: int
) -> NDArray[np.float32]:
    """Returns [shift, head]: the mean share of the attention that goes along the known links."""
    linked = [(probe, own) for probe, own in zip(probes, links, strict=True) if own]
    heads = tuple(range(head_count))
    requests = [
        ScoreRequest(request.source, request.start, target, attends=True, heads=heads, apart=True)
        for (request, _, _, target), _ in linked
    ]
    answers = backend.submit(requests, urgent=True).wait()
    shares = []
    for (probe, own_links), answer in zip(linked, answers, strict=True):
        assert answer.attention is not None
        weights = answer.attention[:, :, probe.text_range]
        weights = weights / (weights.sum(axis=2, keepdims=True) + 2 * FLOOR)
        shares += [weights[row : row + 2, :, column] for row, column in own_links]
    strengths: NDArray[np.float32] = np.mean(shares, axis=0)
    return strengths


def _best_heads(strengths: NDArray[np.float32]) -> Heads | None:
    shift = int(strengths.max(axis=1).argmax())
    at_shift = strengths[shift]
    strongest = np.argsort(-at_shift, kind="stable")[:MOST_HEADS].tolist()
    numbers = [head for head in strongest if at_shift[head] >= NEARLY_BEST * at_shift.max()]
    strength = round(float(at_shift[numbers].mean()), 2)
    return Heads(tuple(numbers), shift, strength) if strength >= USABLE else None
