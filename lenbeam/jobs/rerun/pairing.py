"""Pairs the items of two lists, a left and a right one, in passes from the sure to the guessed.

Most passes work within gaps: the unpaired items between two pairs that are in order.
"""

import bisect
import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence

Pair = tuple[int, int]
Keys = Sequence[Hashable | None]  # One for each item. An item with None takes no part in the pass.

MOST_COMPARISONS = 1_000_000  # For a gap in which no item is unique. It bounds the time.
MOST_SHARERS = 50  # A token that more items of a gap have says nothing about any of them.


class Pairing:
    def __init__(self, left_count: int, right_count: int) -> None:
        self._counts = left_count, right_count
        self.right_of: dict[int, int] = {}
        self.left_of: dict[int, int] = {}
        self.excluded_left: set[int] = set()  # These are in no gap, though they have no partner.
        self.excluded_right: set[int] = set()

    def add(self, pairs: Iterable[Pair]) -> None:
        for left, right in pairs:
            self.right_of[left] = right
            self.left_of[right] = left

    def in_order(self) -> list[Pair]:
        """Returns the most pairs that do not cross. The others have moved."""
        return _longest_rising(sorted(self.right_of.items()))

    def gaps(self) -> list[tuple[list[int], list[int]]]:
        """Returns those that have items on both sides."""
        gaps = []
        left_start = right_start = 0
        for left_end, right_end in [*self.in_order(), self._counts]:
            if left_start < left_end and right_start < right_end:
                gap = self._unpaired(range(left_start, left_end), range(right_start, right_end))
                if all(gap):
                    gaps.append(gap)
            left_start = left_end + 1
            right_start = right_end + 1
        return gaps

    def unpaired(self) -> tuple[list[int], list[int]]:
        return self._unpaired(*map(range, self._counts))

    def _unpaired(self, lefts: range, rights: range) -> tuple[list[int], list[int]]:
        return (
            [i for i in lefts if i not in self.right_of and i not in self.excluded_left],
            [i for i in rights if i not in self.left_of and i not in self.excluded_right],
        )

    def pair_equal(self, left_keys: Keys, right_keys: Keys) -> None:
        """Pairs equal items, in order."""
        for lefts, rights in self.gaps():
            lefts = [index for index in lefts if left_keys[index] is not None]
            rights = [index for index in rights if right_keys[index] is not None]
            self.add(_equal_in_order(lefts, rights, left_keys, right_keys))

    def pair_moved(self, left_keys: Keys, right_keys: Keys) -> None:
        """Pairs equal items wherever they are."""
        lefts, rights = self.unpaired()
        waiting = defaultdict(list)
        for right in reversed(rights):
            waiting[right_keys[right]].append(right)
        for left in lefts:
            key = left_keys[left]
            if key is not None and waiting[key]:
                self.add([(left, waiting[key].pop())])

    def pair_neighbours(self, left_keys: Keys, right_keys: Keys) -> None:
        """Pairs the equal items on either side of each pair, which have moved with it."""
        lefts, rights = map(set, self.unpaired())
        for step in 1, -1:
            for left, right in list(self.right_of.items()):
                left += step
                right += step
                while left in lefts and right in rights and left_keys[left] == right_keys[right]:
                    self.add([(left, right)])
                    lefts.remove(left)
                    rights.remove(right)
                    left += step
                    right += step

    def pair_by_place(self, left_kinds: Keys, right_kinds: Keys) -> None:
        """Pairs the first item of a kind in a gap with the first on its other side, and so on."""
        for lefts, rights in self.gaps():
            for kind in {left_kinds[left] for left in lefts} - {None}:
                lefts_of_kind = [left for left in lefts if left_kinds[left] == kind]
                rights_of_kind = [right for right in rights if right_kinds[right] == kind]
                self.add(zip(lefts_of_kind, rights_of_kind, strict=False))


def best_pairs(
    left_tokens: Mapping[int, Collection[Hashable]],
    right_tokens: Mapping[int, Collection[Hashable]],
    score: Callable[[int, int], float],
    least: float,
) -> list[Pair]:
    """Scores the pairs that share a token, and takes the best first. They may cross."""
    holders = defaultdict(list)
    for right, tokens in right_tokens.items():
        for token in tokens:
            holders[token].append(right)
    right_ranks = {right: rank for rank, right in enumerate(right_tokens)}
    candidates = []
    for rank, (left, tokens) in enumerate(left_tokens.items()):
        sharers = Counter[int]()
        for token in tokens:
            if len(holders.get(token, ())) <= MOST_SHARERS:
                sharers.update(holders.get(token, ()))
        for right in sorted(sharers, key=lambda right: (-sharers[right], right))[:MOST_SHARERS]:
            merit = score(left, right)
            if merit >= least:
                candidates.append((-merit, abs(rank - right_ranks[right]), left, right))

    right_of = {}
    taken = set()
    for _, _, left, right in sorted(candidates):
        if left not in right_of and right not in taken:
            right_of[left] = right
            taken.add(right)
    return sorted(right_of.items())


def without_crossings(pairs: Iterable[Pair]) -> list[Pair]:
    return _longest_rising(sorted(pairs))


def _longest_rising(pairs: list[Pair]) -> list[Pair]:
    """The pairs come sorted by their left. This is patience sorting."""
    last_rights: list[int] = []  # Of the best run of each length so far.
    last_indices: list[int] = []
    previous: list[int] = []
    for index, (_, right) in enumerate(pairs):
        length = bisect.bisect_left(last_rights, right)
        previous.append(last_indices[length - 1] if length else -1)
        last_rights[length : length + 1] = [right]
        last_indices[length : length + 1] = [index]
    run = []
    index = last_indices[-1] if last_indices else -1
    while index >= 0:
        run.append(pairs[index])
        index = previous[index]
    return run[::-1]


def _equal_in_order(
    lefts: list[int], rights: list[int], left_keys: Keys, right_keys: Keys
) -> Iterator[Pair]:
    """A patience diff: the items that each side has once come first, and part the others."""
    waiting = [(lefts, rights)]
    while waiting:
        lefts, rights = waiting.pop()
        if not lefts or not rights:
            continue
        left_values = [left_keys[index] for index in lefts]
        right_values = [right_keys[index] for index in rights]
        places = _anchors(left_values, right_values)
        if not places:
            continue
        yield from ((lefts[left], rights[right]) for left, right in places)
        left_start = right_start = 0
        for left_end, right_end in [*places, (len(lefts), len(rights))]:
            if left_start < left_end and right_start < right_end:
                waiting.append((lefts[left_start:left_end], rights[right_start:right_end]))
            left_start = left_end + 1
            right_start = right_end + 1


def _anchors(left: Keys, right: Keys) -> list[Pair]:
    """Returns the places of some equal items, by the surest rule that finds any."""
    return (
        _equal_at_ends(left, right)
        or _unique_in_both(left, right)
        or _equal_in_place(left, right)
        or _common_runs(left, right)
    )


def _equal_at_ends(left: Keys, right: Keys) -> list[Pair]:
    shorter = min(len(left), len(right))
    first = next((index for index in range(shorter) if left[index] != right[index]), shorter)
    rest = shorter - first
    last = next((back for back in range(rest) if left[-1 - back] != right[-1 - back]), rest)
    beginning = [(index, index) for index in range(first)]
    return beginning + [(len(left) - back, len(right) - back) for back in range(last, 0, -1)]


def _unique_in_both(left: Keys, right: Keys) -> list[Pair]:
    left_counts = Counter(left)
    right_counts = Counter(right)
    places = {key: index for index, key in enumerate(right) if right_counts[key] == 1}
    unique = [(index, key) for index, key in enumerate(left) if left_counts[key] == 1]
    return _longest_rising([(index, places[key]) for index, key in unique if key in places])


def _equal_in_place(left: Keys, right: Keys) -> list[Pair]:
    if len(left) != len(right):
        return []
    return [(index, index) for index, key in enumerate(left) if key == right[index]]


def _common_runs(left: Keys, right: Keys) -> list[Pair]:
    if len(left) * len(right) > MOST_COMPARISONS:
        return []
    runs = difflib.SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
    return [(run.a + step, run.b + step) for run in runs for step in range(run.size)]
