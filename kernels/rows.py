"""A row's candidates. Its reference is `best_candidates` in lenbeam/backends/reference/search.py.

One program for each row reads its logits once, a block at a time, with a running maximum, a running
sum and a list of its best tokens. Only a row whose rules need it reads them again: for a second
softmax, or to sample.
"""

import triton
import triton.language as tl

from lenbeam.kernels import layout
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

FREE, PENALIZED = tl.constexpr(layout.FREE), tl.constexpr(layout.PENALIZED)
BANNED, UNLISTED = tl.constexpr(layout.BANNED), tl.constexpr(layout.UNLISTED)
NO_LOGIT = tl.constexpr(-3.4e38)  # Finite, so that minus infinity never gives inf - inf.
HISTORY_BLOCK = tl.constexpr(256)


@triton.jit
def read(row: tl.tuple, tokens: tl.tensor) -> tl.tuple:
    """Their values before the edits, and after. `banned_eos` is -1 where EOS is allowed."""
    logits, marks, vocabulary, shift, penalty, banned_eos = row
    inside = tokens < vocabulary
    mark = tl.load(marks + tokens, inside, UNLISTED)
    x = tl.load(logits + tokens, inside, 0).to(tl.float32)
    x = tl.where(mark == UNLISTED, -INFINITY, x + shift)
    edited = tl.where(mark == PENALIZED, x * tl.where(x < 0, penalty, 1 / penalty), x)
    return x, tl.where((mark >= BANNED) | (tokens == banned_eos), -INFINITY, edited)


@triton.jit
def mark(
    marks: tl.tensor, own: tl.tensor, tokens: tl.tensor, wanted: tl.tensor, to: tl.constexpr
) -> None:
    tl.store(own + tokens, to, wanted & (tl.load(marks + tokens, wanted, BANNED) == FREE))


@triton.jit
def mark_history(
    marks: tl.tensor,
    own: tl.tensor,
    rules: tl.tensor,
    phrases: tl.tensor,
    links: tl.tensor,
    ancestors: tl.tensor,
    size: tl.tensor,
    padded_vocabulary: tl.constexpr,
    beam: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Writes to `own` the sentence's marks, with those that a hypothesis's `size` tokens add."""
    for start in range(0, padded_vocabulary, block):
        tokens = start + tl.arange(0, block)
        inside = tokens < padded_vocabulary
        tl.store(own + tokens, tl.load(marks + tokens, inside), inside)
    first = tl.load(rules + AT.unseen)
    tl.debug_barrier()

    done = tl.where(real(rules + AT.repetition_penalty) != 1, first, size)
    while done < size:
        at = done + tl.arange(0, HISTORY_BLOCK)
        mark(marks, own, history_at(links, ancestors, at, at < size, beam), at < size, PENALIZED)
        done += HISTORY_BLOCK
    tl.debug_barrier()

    # Each position that ends an n-gram or a phrase is compared backwards with the history's end.
    ngram = tl.load(rules + AT.no_repeat_ngram)
    done = tl.where((ngram > 0) & (ngram <= size), first + ngram - 1, size)
    while done < size:
        at = done + tl.arange(0, HISTORY_BLOCK)
        matches = at < size
        back = tl.full([], 1, tl.int32)
        while back < ngram:
            last = history_at(links, ancestors, size - back, back <= size, beam)
            matches &= history_at(links, ancestors, at - back, matches, beam) == last
            back += 1
        mark(marks, own, history_at(links, ancestors, at, matches, beam), matches, BANNED)
        done += HISTORY_BLOCK

    count = tl.load(rules + AT.phrase_tokens)
    done = tl.zeros([], tl.int32)
    while done < count:
        at = done + tl.arange(0, HISTORY_BLOCK)
        sizes = tl.load(phrases + 2 * at + 1, at < count, 0)
        matches = (sizes > 0) & (sizes - 1 <= size - first)
        longest = tl.max(tl.where(matches, sizes, 0), 0)
        back = tl.full([], 1, tl.int32)
        while back < longest:
            last = history_at(links, ancestors, size - back, back <= size, beam)
            reaches = matches & (back < sizes)
            matches &= (back >= sizes) | (tl.load(phrases + 2 * (at - back), reaches, 0) == last)
            back += 1
        mark(marks, own, tl.load(phrases + 2 * at, matches, 0), matches, BANNED)
        done += HISTORY_BLOCK
    tl.debug_barrier()


@triton.jit
def scan(
    row: tl.tuple,
    after_edits: tl.tensor,
    keep: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    padded_choices: tl.constexpr,
    block: tl.constexpr,
) -> tl.tuple:
    """The softmax's maximum and log-sum, and the `keep` best values and tokens, in no order."""
    places = tl.arange(0, padded_choices)
    best = tl.where(places < keep, -INFINITY, INFINITY)
    best_tokens = NO_TOKEN + places
    worst = tl.min(best, 0)
    row_max = tl.full([], NO_LOGIT, tl.float32)
    sums = tl.zeros([block], tl.float32)
    for start in range(0, vocabulary, block):
        tokens = start + tl.arange(0, block)
        before, x = read(row, tokens)
        counted = tl.where(after_edits, x, before)
        new_max = tl.maximum(row_max, tl.max(counted, 0))
        sums = sums * tl.exp(row_max - new_max) + tl.exp(counted - new_max)
        row_max = new_max
        x = tl.where((tokens != eos) & (x == x), x, -INFINITY)
        top = tl.max(x, 0)
        # Tokens arrive in rising order, so an equal value never displaces a lower token.
        while top > worst:
            token = tl.min(tl.where(x == top, tokens, NO_TOKEN), 0)
            leaves = best_tokens == tl.max(tl.where(best == worst, best_tokens, -1), 0)
            best = tl.where(leaves, top, best)
            best_tokens = tl.where(leaves, token, best_tokens)
            worst = tl.min(best, 0)
            x = tl.where(tokens == token, -INFINITY, x)
            top = tl.max(x, 0)
    return row_max, tl.log(tl.sum(sums, 0)), tl.where(places < keep, best, -INFINITY), best_tokens


@triton.jit
def total(
    row: tl.tuple,
    weighing: tl.tuple,
    least: tl.tensor,
    last: tl.tensor,
    counts: tl.constexpr,
    vocabulary: tl.constexpr,
    token_bits: tl.constexpr,
    block: tl.constexpr,
) -> tl.tensor:
    """Of the tokens up to `last` whose keys are at least `least`: their weight, or their number.

    A larger key is a higher value, or the same value and a lower token.
    """
    eos, bonus, top, coldness = weighing
    sums = tl.zeros([block], tl.float32)
    for start in range(0, vocabulary, block):
        tokens = start + tl.arange(0, block)
        _, x = read(row, tokens)
        x = tl.where(tokens == eos, x + bonus, x)
        bits = tl.where(x == 0, 0, x.to(tl.int32, bitcast=True)).to(tl.int64)
        ordered = tl.where(bits < 0, -1 - bits, bits + (1 << 31))
        keys = ((ordered + 1) << token_bits) - 1 - tokens
        weights = 1.0 if counts else tl.exp((x - top) * coldness)
        sums += tl.where((keys >= least) & (tokens <= last) & (x > -INFINITY), weights, 0.0)
    return tl.sum(sums, 0)


@triton.jit
def draw(
    row: tl.tuple,
    rules: tl.tensor,
    uniform: tl.tensor,
    bonus: tl.tensor,
    top: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    bits: tl.constexpr,
    block: tl.constexpr,
) -> tl.tensor:
    """Samples with no sorting and no memory: each cut is found by halving."""
    doubles = rules.to(tl.pointer_type(tl.float64))
    coldness = tl.minimum(tl.maximum(1 / tl.load(doubles + AT.temperature // 2), 1e-30), 1e30)
    weighing = tl.full([], eos, tl.int32), bonus, top, coldness.to(tl.float32)
    top_k, top_p = tl.load(rules + AT.top_k), tl.load(doubles + AT.top_p // 2)
    least, every = tl.zeros([], tl.int64), tl.full([], vocabulary, tl.int32)
    highest_bit = tl.full([], 1 << (31 + bits), tl.int64)

    bit = tl.where(top_k > 0, highest_bit, 0)
    while bit > 0:
        found = total(row, weighing, least + bit, every, True, vocabulary, bits, block)
        least += tl.where(found >= top_k, bit, 0)
        bit >>= 1
    wanted = total(row, weighing, least, every, False, vocabulary, bits, block)
    if top_p < 1:
        wanted = tl.maximum((wanted * top_p).to(tl.float32), 1e-30)
        bit, key = highest_bit, tl.zeros([], tl.int64)
        while bit > 0:
            tried = tl.maximum(key + bit, least)
            found = total(row, weighing, tried, every, False, vocabulary, bits, block)
            key += tl.where(found >= wanted, bit, 0)
            bit >>= 1
        least = tl.maximum(key, least)
        wanted = total(row, weighing, least, every, False, vocabulary, bits, block)

    # The first token at which the sum passes its share. The lowest that is left, at the least.
    wanted *= tl.minimum(uniform, 1 - 2.0**-20)  # Sums in another order must still pass it.
    token, span = tl.zeros([], tl.int32), tl.full([], 1 << (bits - 1), tl.int32)
    while span > 0:
        found = total(row, weighing, least, token + span - 1, False, vocabulary, bits, block)
        token += tl.where(found <= wanted, span, 0)
        span >>= 1
    return tl.minimum(token, vocabulary - 1)


@triton.jit
def summarize_rows(
    scores: tl.tensor,
    tokens: tl.tensor,
    slots: tl.tensor,
    beams: tl.tensor,
    rules: tl.tensor,
    links: tl.tensor,
    ancestors: tl.tensor,
    tables: tl.tensor,
    prefixes: tl.tensor,
    capacity: tl.tensor,
    logits: tl.tensor,
    stride: tl.tensor,
    shifts: tl.tensor,
    marks: tl.tensor,
    phrases: tl.tensor,
    phrase_room: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    padded_vocabulary: tl.constexpr,
    beam: tl.constexpr,
    choices: tl.constexpr,
    offsets: tl.constexpr,
    padded_choices: tl.constexpr,
    token_bits: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Writes a row's best tokens, and then EOS or the only token that it may write.

    That one's score is NaN if the logits give no distribution.
    """
    index = tl.program_id(0).to(tl.int64)
    slot, hypothesis = tl.load(slots + index // beam), index % beam
    state, own = beams + slot * BEAM_WORDS, rules + slot * RULES_WORDS
    if hypothesis < tl.load(state + AT.live):
        step = tl.load(state + AT.length)
        forced = forced_token(state, own, prefixes + slot * capacity, eos)
        is_free = forced < 0
        table = tables + slot * 4 * capacity + step
        bonus = tl.load(table) - real(own + AT.length_term)
        penalty = real(own + AT.repetition_penalty)
        on_logits = tl.load(own + AT.on_logits) != 0
        renormalize = tl.load(own + AT.renormalize) != 0

        shared = marks + slot * (1 + beam) * padded_vocabulary
        bans = tl.load(own + AT.no_repeat_ngram) | tl.load(own + AT.phrase_tokens)
        reads_history = is_free & ((bans != 0) | (penalty != 1))
        row_marks = shared + tl.where(reads_history, 1 + hypothesis, 0) * padded_vocabulary
        if reads_history:
            mark_history(
                shared,
                row_marks,
                own,
                phrases + slot * phrase_room * 2,
                links + slot * (capacity + 1) * beam * 2,
                ancestors + (slot * beam + hypothesis) * capacity,
                step + 1,
                padded_vocabulary,
                beam,
                block,
            )

        values, size = logits + index * stride, tl.full([], vocabulary, tl.int32)
        banned_eos = tl.where(is_free & (bonus == -INFINITY), eos, -1)
        shift = tl.where(on_logits & (penalty != 1), tl.load(shifts + index), 0.0)
        if is_free & ~on_logits & (renormalize | (penalty != 1)):
            plain = values, row_marks, size, shift, penalty, banned_eos
            top, rest, _, _ = scan(plain, on_logits, 0, eos, vocabulary, padded_choices, block)
            shift = -top - rest
        row = values, row_marks, size, shift, penalty, banned_eos
        keep = tl.where(is_free, tl.where(tl.load(own + AT.has_budget) != 0, choices, beam), 0)
        after_edits = ~is_free | on_logits | renormalize
        row_max, log_sum, best, best_tokens = scan(
            row, after_edits, keep, eos, vocabulary, padded_choices, block
        )
        is_sound = (log_sum > -INFINITY) & (log_sum < INFINITY)

        last = tl.where(is_free, eos, forced)
        if beam == 1:  # noqa: SIM102 (wider beams compile none of it)
            if is_free & is_sound & (tl.load(own + AT.samples) != 0):
                likeliest = tl.maximum(tl.max(best, 0), read(row, last)[1] + bonus)
                if likeliest > -INFINITY:
                    uniform = tl.load(table + 3 * capacity)
                    last = draw(
                        row, own, uniform, bonus, likeliest, eos, vocabulary, token_bits, block
                    )
                best = tl.full([padded_choices], -INFINITY, tl.float32)

        so_far = real(state + AT.sums + hypothesis)
        costs = is_free | (tl.load(own + AT.scores_prefix) != 0)
        score = so_far + tl.where(costs, read(row, last)[1] - row_max - log_sum, 0.0)
        score += tl.where(is_free & (last == eos), bonus, 0.0)
        out, places = index * (choices + 1), tl.arange(0, padded_choices)
        tl.store(scores + out + places, so_far + (best - row_max - log_sum), places < choices)
        tl.store(tokens + out + places, best_tokens, places < choices)
        tl.store(scores + out + choices, tl.where(is_sound, score, float("nan")))
        tl.store(tokens + out + choices, last)
