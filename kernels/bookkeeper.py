"""A sentence's step, as `Bookkeeper::advance` in csrc/search/bookkeeper.h takes it.

One program for each sentence ranks its rows' candidates. The rules are then masks on that list.
"""

import triton
import triton.language as tl

from lenbeam._native import MAX_BEAM, Stop
from lenbeam.kernels.fields import (
    AT,
    BEAM_WORDS,
    INFINITY,
    NO_TOKEN,
    RULES_WORDS,
    forced_token,
    history_at,
    real,
)

OWN, COUNT = tl.constexpr(Stop.own.value), tl.constexpr(Stop.count.value)
BOUND, BEST = tl.constexpr(Stop.bound.value), tl.constexpr(Stop.best.value)
MOST_FINISHED = tl.constexpr(2 * MAX_BEAM)
FINISHED_WORDS = tl.constexpr(5)  # Of the struct Finished.
SPOILT_SCORE = tl.constexpr(-1e10)


@triton.jit
def places_of(chosen: tl.tensor) -> tl.tuple:
    """Each chosen one's place among them, and their number."""
    ones = chosen.to(tl.int32)
    return tl.cumsum(ones, 0) - 1, tl.sum(ones, 0)


@triton.jit
def ranked(
    x: tl.tensor,
    parents: tl.tensor,
    tokens: tl.tensor,
    state: tl.tensor,
    own: tl.tensor,
    widths: tl.tensor,
    budgeted: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    beam: tl.constexpr,
    padded_ranks: tl.constexpr,
) -> tl.tuple:
    """The best 2 * beam scores, parents and tokens. Of twins under a budget, only the better."""
    groups = parents
    if budgeted:
        groups = tl.load(state + AT.characters + parents, parents < beam, 0)
        width = tl.load(widths + tokens).to(tl.int32)
        fits = groups + width <= tl.load(own + AT.most)
        fits &= (tokens != eos) | (groups + width >= tl.load(own + AT.least))
        x = tl.where(fits, x - real(own + AT.cost) * width, -INFINITY)
        x = tl.where(x < tl.max(x, 0) - real(own + AT.budget_margin), -INFINITY, x)
    # Of equal scores the lowest key wins: the lower hypothesis, and then the lower token.
    keys, ranks = parents * vocabulary + tokens, tl.arange(0, padded_ranks)
    scores, best = tl.full([padded_ranks], -INFINITY, tl.float32), ranks * 0
    rank, top = tl.zeros([], tl.int32), tl.max(x, 0)
    while (rank < 2 * beam) & (top > -INFINITY):
        key = tl.min(tl.where(x == top, keys, NO_TOKEN), 0)
        scores, best = tl.where(ranks == rank, top, scores), tl.where(ranks == rank, key, best)
        parent = key // vocabulary
        group = tl.where(budgeted, tl.load(state + AT.characters + parent), parent)
        x = tl.where((tokens == key % vocabulary) & (groups == group), -INFINITY, x)
        rank, top = rank + 1, tl.max(x, 0)
    return scores, best // vocabulary, best % vocabulary


@triton.jit
def pruned(
    scores: tl.tensor,
    tokens: tl.tensor,
    ends: tl.tensor,
    own: tl.tensor,
    links: tl.tensor,
    ancestors: tl.tensor,
    step: tl.tensor,
    beam: tl.constexpr,
    padded_ranks: tl.constexpr,
) -> tl.tensor:
    """Which candidates stay. `ancestors` has a pointer for each."""
    ranks, merge = tl.arange(0, padded_ranks), tl.load(own + AT.merge)
    best = tl.max(tl.where(ends, -INFINITY, scores), 0)
    kept = (scores > -INFINITY) & (scores >= best - real(own + AT.margin))
    better = ranks[None, :] < tl.where(merge > 0, ranks, 0)[:, None]
    twins = better & (tokens[None, :] == tokens[:, None])
    at = step
    while (at > 0) & (at > step + 1 - merge):
        earlier = history_at(links, ancestors, at + ranks * 0, kept, beam)
        twins &= earlier[None, :] == earlier[:, None]
        at -= 1
    return kept & tl.where(ends, ranks < beam, tl.max(twins.to(tl.int32), 1) == 0)


@triton.jit
def write_finished(
    entries: tl.tensor,
    scores: tl.tensor,
    log_probabilities: tl.tensor,
    tokens: tl.tensor,
    last: tl.tensor,
    capped: tl.tensor,
    wanted: tl.tensor,
) -> None:
    tl.store(entries, scores.to(tl.int32, bitcast=True), wanted)
    tl.store(entries + 1, log_probabilities.to(tl.int32, bitcast=True), wanted)
    tl.store(entries + 2, tokens, wanted)
    tl.store(entries + 3, last, wanted)
    tl.store(entries + 4, capped, wanted)


@triton.jit
def finished_scores(state: tl.tensor, count: tl.tensor) -> tl.tensor:
    tl.debug_barrier()  # Other threads may have written them.
    places = tl.arange(0, MOST_FINISHED)
    return tl.where(places < count, real(state + AT.finished + FINISHED_WORDS * places), -INFINITY)


@triton.jit
def keep_best_finished(state: tl.tensor, count: tl.tensor, most: tl.tensor) -> tl.tensor:
    """Sorts them, and gives the score of the last that stays."""
    places, scores = tl.arange(0, MOST_FINISHED), finished_scores(state, count)
    entries = state + AT.finished + FINISHED_WORDS * places
    plain, tokens, last = real(entries + 1), tl.load(entries + 2), tl.load(entries + 3)
    ranks, left = tl.full([MOST_FINISHED], MOST_FINISHED, tl.int32), scores
    rank, worst = tl.zeros([], tl.int32), tl.zeros([], tl.float32)
    while rank < most:
        worst = tl.max(left, 0)
        here = places == tl.min(tl.where(left == worst, places, MOST_FINISHED), 0)
        ranks, left = tl.where(here, rank, ranks), tl.where(here, -INFINITY, left)
        rank += 1
    tl.debug_barrier()
    sorted_entries = state + AT.finished + FINISHED_WORDS * ranks
    write_finished(sorted_entries, scores, plain, tokens, last, 0, ranks < most)
    return worst


@triton.jit
def advance_beams(
    all_scores: tl.tensor,
    all_tokens: tl.tensor,
    slots: tl.tensor,
    beams: tl.tensor,
    rules: tl.tensor,
    links: tl.tensor,
    ancestors: tl.tensor,
    tables: tl.tensor,
    prefixes: tl.tensor,
    capacity: tl.tensor,
    widths: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    padded_vocabulary: tl.constexpr,
    beam: tl.constexpr,
    choices: tl.constexpr,
    offsets: tl.constexpr,
    padded_candidates: tl.constexpr,
    padded_ranks: tl.constexpr,
) -> None:
    sentence = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + sentence)
    state, own = beams + slot * BEAM_WORDS, rules + slot * RULES_WORDS
    rows = tl.load(state + AT.live)
    if rows > 0:
        step, finished = tl.load(state + AT.length), tl.load(state + AT.finished_count)
        is_last, stop = step + 1 == tl.load(state + AT.cap), tl.load(own + AT.stop)
        table = tables + slot * 4 * capacity + step
        scale, offset = tl.load(table + capacity), tl.load(table + 2 * capacity)
        links += slot * (capacity + 1) * beam * 2
        widths += slot * padded_vocabulary
        has_budget = tl.load(own + AT.has_budget) != 0
        is_free = forced_token(state, own, prefixes + slot * capacity, eos) < 0
        budgeted = has_budget & is_free

        indices = tl.arange(0, padded_candidates)
        first, owners = sentence * beam * (choices + 1), indices // (choices + 1)
        x = tl.load(all_scores + first + indices, owners < rows, -INFINITY)
        failed = tl.max((x != x).to(tl.int32), 0)
        x = tl.where((failed == 0) & (x > -INFINITY), x, -INFINITY)
        offered = tl.load(all_tokens + first + indices, x > -INFINITY, 0)
        scores, parents, tokens = ranked(
            x, owners, offered, state, own, widths, budgeted, eos, vocabulary, beam, padded_ranks
        )
        prefix_size = tl.load(own + AT.prefix_size)
        kept, ends = scores > -INFINITY, tokens == tl.where(step < prefix_size, -1, eos)
        prunes = real(own + AT.margin) != 0
        if prunes:
            theirs = ancestors + (slot * beam + parents) * capacity
            kept = pruned(scores, tokens, ends, own, links, theirs, step, beam, padded_ranks)

        ranks, _ = places_of(kept)
        best_ended = tl.load(state + AT.best_ended)
        most = tl.where(tl.load(own + AT.narrows) != 0, beam - finished, 2 * beam)
        if stop != OWN:
            most = tl.where(is_last, beam, 2 * beam)
            best_ended |= tl.max((kept & ends & (ranks == 0)).to(tl.int32), 0)
            demotes = (tl.load(own + AT.demotes_eos) != 0) & (step == prefix_size)
            spoilt = ends & (ranks > tl.where(demotes, 0, 2 * beam))
            scores, tokens = tl.where(spoilt, SPOILT_SCORE, scores), tl.where(spoilt, 0, tokens)
            ends &= ~spoilt
        kept &= ranks < most
        places, live = places_of(kept & ~ends)
        lives, live = kept & ~ends & (places < beam), tl.minimum(live, beam)
        ends &= kept & (ranks < beam)
        width = tl.load(widths + tokens).to(tl.int32)
        characters = tl.load(state + AT.characters + parents) + width
        costs = real(state + AT.costs + parents)
        costs += tl.where(budgeted, real(own + AT.cost) * width, 0)
        eos_bonus = tl.load(table) - real(own + AT.length_term)
        plain = scores - tl.where(ends & is_free, eos_bonus, 0) + costs

        tl.debug_barrier()  # No thread may write the state before all have read it.
        link = links + ((step + 1) * beam + places) * 2
        tl.store(link, parents, lives)
        tl.store(link + 1, tokens, lives)
        tl.store(state + AT.sums + places, scores.to(tl.int32, bitcast=True), lives)
        tl.store(state + AT.characters + places, characters, lives)
        tl.store(state + AT.costs + places, costs.to(tl.int32, bitcast=True), lives)
        final = scores * scale + offset
        order, ended = places_of(ends)
        entries = state + AT.finished + FINISHED_WORDS * (finished + order)
        write_finished(entries, final, plain, step, parents, 0, ends)
        finished += ended

        live = tl.where((stop == OWN) & (finished >= beam), 0, live)
        finishers = tl.load(own + AT.finishers)
        if is_last:
            entries = state + AT.finished + FINISHED_WORDS * (finished + places)
            write_finished(entries, final, plain, step + 1, places, 1, lives & (places < live))
            finished, live = finished + live, live * 0
        elif (stop != OWN) & (finished >= finishers):
            worst, finished = keep_best_finished(state, finished, finishers), finishers
            bound_scale = real(own + AT.bound_scale)
            hope = real(state + AT.sums) * tl.where(bound_scale != 0, bound_scale, scale)
            stops = (stop == COUNT) | ((stop == BEST) & (best_ended != 0))
            live = tl.where(stops | ((stop == BOUND) & (hope <= worst)), 0, live)
        if prunes & (live > 0) & (finished > 0):
            bonus = tl.load(table + 1) - real(own + AT.length_term)
            hopes = (scores + bonus) * tl.load(table + 1 + capacity)
            hopes += tl.load(table + 1 + 2 * capacity)
            hopeful = lives & (hopes > tl.max(finished_scores(state, finished), 0))
            live = tl.max(tl.where(hopeful, places + 1, 0), 0)
        tl.store(state + AT.length, step + 1)
        tl.store(state + AT.live, live)
        tl.store(state + AT.finished_count, finished)
        tl.store(state + AT.best_ended, best_ended)
        tl.store(state + AT.failed, failed)
