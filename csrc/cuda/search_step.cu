// The fused search step. Its reference is `best_candidates` in
// lenbeam/backends/reference/search.py.
//
// One block for each row reads its logits once. Each thread keeps a running maximum, a running sum
// and its own best token. The row's best is the best of those; to find the next, the block looks
// again at the winning thread's share alone. Then one block for each sentence ranks its rows'
// candidates, and takes the step with the engine's own bookkeeping.
//
// Only a row whose rules need it reads its logits again: for a second softmax, or to sample.
#include <cfloat>
#include <cmath>

#include "cuda/runtime.h"

namespace lenbeam::cuda {
namespace {

constexpr int kThreads = 256, kWarp = 32;
constexpr int kRun = 8;  // Neighbouring tokens that a thread loads at once.

template <class T>
struct alignas(sizeof(T) == 1 ? 8 : 16) Run {
  T values[kRun];
};

// A larger key is a higher value, or the same value and a lower token. 0 is no token.
using Key = unsigned long long;

__device__ Key to_key(float value, int token) {
  if (!(value > -INFINITY)) return 0;
  const unsigned bits = __float_as_uint(value == 0 ? 0.0f : value);
  return Key(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~unsigned(token);
}

__device__ int token_of(Key key) { return ~unsigned(key); }

struct Larger {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Every thread calls it, and gets the same result.
template <class T, class Combine>
__device__ T across_block(T value, Combine combine) {
  __shared__ T of_warp[kThreads / kWarp];
  for (int span = kWarp / 2; span > 0; span /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, span));
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < kThreads / kWarp; ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();
  return value;
}

struct Softmax {
  float top = -FLT_MAX, sum = 0;  // Finite, so that minus infinity never gives inf - inf.

  __device__ void add(float value) {
    if (value > top) sum *= __expf(top - value), top = value;
    sum += __expf(value - top);
  }
  // Every thread calls it. `sum` is then the logarithm of the whole row's.
  __device__ void finish() {
    const float own = top;
    top = across_block(own, Larger{});
    sum = logf(across_block(sum * __expf(own - top), Sum{}));
  }
  __device__ bool is_sound() const { return sum > -INFINITY && sum < INFINITY; }
  __device__ float log_probability(float value) const { return value - top - sum; }
};

// A row's logits, as the rules see them.
template <class T>
struct Row {
  const T* logits;
  const uint8_t* marks;
  int vocabulary, banned_eos;
  float shift, penalty;

  __device__ float listed(T logit, uint8_t mark) const {
    return mark == kUnlistedToken ? -INFINITY : float(logit) + shift;
  }
  __device__ float edited(float value, uint8_t mark, int token) const {
    if (mark >= kBannedToken || token == banned_eos) return -INFINITY;
    return mark == kFreeToken ? value : value < 0 ? value * penalty : value / penalty;
  }
  __device__ float at(int token) const {
    return edited(listed(logits[token], marks[token]), marks[token], token);
  }

  // Calls `visit` with each of this thread's tokens, and its value before and after the edits.
  // The padding is not listed.
  template <class Visit>
  __device__ void each(Visit visit) const {
#pragma unroll 2
    for (int first = threadIdx.x * kRun; first < vocabulary; first += kThreads * kRun) {
      const Run<T> run = *reinterpret_cast<const Run<T>*>(logits + first);
      const Run<uint8_t> own = *reinterpret_cast<const Run<uint8_t>*>(marks + first);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const float value = listed(run.values[i], own.values[i]);
        visit(first + i, value, edited(value, own.values[i], first + i));
      }
    }
  }
};

// The sentence's marks, with those that a hypothesis's own tokens add.
__device__ const uint8_t* mark_history(const SlotStep& step, int64_t slot, int hypothesis) {
  const Bookkeeper search = step.search(slot);
  const uint8_t* shared = step.marks_of(slot);
  uint8_t* own = step.marks_of(slot) + int64_t(1 + hypothesis) * step.padded_vocabulary;
  for (int run = threadIdx.x; run < step.padded_vocabulary / kRun; run += kThreads)
    reinterpret_cast<Run<uint8_t>*>(own)[run] = reinterpret_cast<const Run<uint8_t>*>(shared)[run];
  const uint8_t* ancestors = step.ancestors + (slot * step.beam + hypothesis) * step.capacity;
  const Link* links = search.links - step.beam;
  const auto history = [&](int at) -> int { return links[at * step.beam + ancestors[at]].token; };
  __syncthreads();
  search.each_penalized(history, threadIdx.x, kThreads, [&](int token) -> void {
    if (shared[token] == kFreeToken) own[token] = kPenalizedToken;
  });
  __syncthreads();
  search.each_banned(history, threadIdx.x, kThreads, [&](int token) -> void {
    if (shared[token] == kFreeToken) own[token] = kBannedToken;
  });
  __syncthreads();
  return own;
}

// The highest key at which `total` of the keys from there up reaches `wanted`, a bit at a time.
// Only the bits of `open` are in question, and `key` has the others.
template <class Total>
__device__ Key highest_key(Key key, Key open, float wanted, Total total) {
  for (Key bit = Key(1) << 63; bit; bit >>= 1)
    if (open & bit && total(key | bit) >= fmaxf(wanted, FLT_MIN)) key |= bit;
  return key;
}

// Samples with no sorting and no memory: each cut is found by halving. 0 if nothing can be drawn.
template <class T>
__device__ Key draw(const Row<T>& row, const Bookkeeper& search, Key best) {
  const Rules& rules = search.rules;
  const int eos = search.eos;
  const float bonus = search.eos_bonus(), eos_value = row.at(eos) + bonus;
  best = Larger{}(best, to_key(eos_value, eos));
  if (!best) return 0;
  const float top = token_of(best) == eos ? eos_value : row.at(token_of(best));
  const float coldness = fminf(fmaxf(1 / rules.temperature, 1e-30f), 1e30f);
  // Of the tokens up to `last` whose keys are at least `least`: their weight, or their number.
  const auto total = [&](Key least, int last, bool counts) {
    float sum = 0;
    row.each([&](int token, float, float value) {
      if (token == eos) value += bonus;
      if (token <= last && value > -INFINITY && to_key(value, token) >= least)
        sum += counts ? 1 : __expf((value - top) * coldness);
    });
    return across_block(sum, Sum{});
  };
  int all = 1;
  while (all < row.vocabulary) all = 2 * all + 1;
  const Key unused = ~unsigned(all);  // Every key has these bits.
  Key least = 0;
  if (rules.top_k)
    least = highest_key(unused, ~unused, rules.top_k, [&](Key at) { return total(at, all, true); });
  if (rules.top_p < 1)
    least = highest_key(unused, ~unused, rules.top_p * total(least, all, false),
                        [&](Key at) { return total(Larger{}(at, least), all, false); });
  const float wanted = search.uniforms[search.beam.length] * total(least, all, false);
  const Key drawn = highest_key(unused, all, nextafterf(wanted, INFINITY),
                                [&](Key at) { return total(least, token_of(at), false); });
  return token_of(drawn) < row.vocabulary ? drawn : best;
}

constexpr int64_t room_of(const SlotStep& step) {
  return step.beam * (most_choices(step.beam) + 1);
}

// Writes a row's `choices` best tokens, and then EOS or the only token that it may write, whose
// score is NaN if the logits give no distribution. Where there are too few, the scores are -inf.
template <class T>
__global__ void __launch_bounds__(kThreads) summarize_rows(SlotStep step, Candidate* candidates) {
  const int thread = threadIdx.x, hypothesis = blockIdx.x % step.beam;
  const int64_t sentence = blockIdx.x / step.beam, slot = step.slots[sentence];
  const Bookkeeper search = step.search(slot);
  const Rules& rules = search.rules;
  if (hypothesis >= search.beam.live) return;

  const int forced = search.forced_token(), eos = step.eos, choices = search.choices();
  const bool is_free = forced == kNoToken;
  Row<T> row = {static_cast<const T*>(step.logits) + blockIdx.x * step.stride,
                is_free && search.reads_history() ? mark_history(step, slot, hypothesis)
                                                  : step.marks_of(slot),
                step.vocabulary,
                is_free && search.bans_eos() ? eos : kNoToken,
                0,
                rules.repetition_penalty};
  if (is_free && rules.on_logits) {
    if (row.penalty != 1) row.shift = step.shifts[blockIdx.x];
  } else if (is_free && (rules.renormalize || row.penalty != 1)) {
    Softmax first;
    row.each([&](int, float value, float) { first.add(value); });
    first.finish();
    row.shift = first.log_probability(0);
  }

  const bool after_edits = !is_free || rules.on_logits || rules.renormalize;
  Softmax softmax;
  float best_value = -INFINITY;
  int best_token = 0;
  row.each([&](int token, float before, float after) {
    softmax.add(after_edits ? after : before);
    if (after > best_value && token != eos) best_value = after, best_token = token;
  });
  softmax.finish();
  Key own_best = is_free && softmax.is_sound() ? to_key(best_value, best_token) : 0;

  Candidate* out = candidates + 2 * sentence * room_of(step) + hypothesis * (choices + 1);
  const auto write = [&](int place, int token) {
    if (thread != 0) return;
    Candidate found = {-INFINITY, hypothesis, token};
    if (token != kNoToken) {
      const bool costs = is_free || rules.scores_prefix;
      found.score = search.beam.sums[hypothesis];
      if (costs) found.score += softmax.log_probability(row.at(token));
      if (is_free && token == eos) found.score += search.eos_bonus();
      if (is_free && rules.has_budget && !search.charge(found)) found.score = -INFINITY;
    }
    if (!softmax.is_sound()) found.score = NAN;
    out[place] = found;
  };
  int last = is_free ? eos : forced;
  if (is_free && rules.samples && softmax.is_sound()) {
    last = token_of(draw(row, search, across_block(own_best, Larger{})));
    own_best = 0;
  }
  write(choices, last);
  for (int rank = 0; rank < choices; ++rank) {
    const Key best = across_block(own_best, Larger{});
    write(rank, token_of(best));
    if (!best || rank + 1 == choices) continue;
    const int owner = token_of(best) / kRun % kThreads;
    Key next = 0;
    for (int other = (thread / kRun * kThreads + owner) * kRun + thread % kRun;
         other < step.vocabulary; other += kThreads * kThreads) {
      const Key key = other == eos ? 0 : to_key(row.at(other), other);
      if (key < best && key > next) next = key;
    }
    next = across_block(next, Larger{});
    if (thread == owner) own_best = next;
  }
}

// A candidate's rank is the number of those that go before it.
__global__ void __launch_bounds__(kThreads) advance_beams(SlotStep step, Candidate* candidates) {
  const int64_t sentence = blockIdx.x, slot = step.slots[sentence];
  const Bookkeeper search = step.search(slot);
  const int count = search.beam.live * (search.choices() + 1);
  if (count == 0) return;
  candidates += 2 * sentence * room_of(step);
  Candidate* ranked = candidates + room_of(step);

  int kept = 0, broken = 0;
  for (int i = threadIdx.x; i < count; i += kThreads) {
    const Candidate candidate = candidates[i];
    broken |= candidate.score != candidate.score;
    if (!(candidate.score > -INFINITY)) continue;
    int rank = 0;
    for (int other = 0; other < count; ++other) rank += ranks_before(candidates[other], candidate);
    ranked[rank] = candidate;
    kept = Larger{}(kept, rank + 1);
  }
  kept = across_block(kept, Larger{});
  broken = across_block(broken, Larger{});
  if (threadIdx.x != 0) return;
  if (broken)
    step.fail(slot);
  else
    search.advance(ranked, kept);
}

}  // namespace

void search_step(const SlotStep& step, Element element, Candidate* candidates, void* stream) {
  with_type(element, [&](auto value) {
    launch(summarize_rows<decltype(value)>, dim3(step.sentences * step.beam), kThreads, stream,
           step, candidates);
  });
  launch(advance_beams, dim3(step.sentences), kThreads, stream, step, candidates);
}

bool usable() { return can_launch(advance_beams); }

}  // namespace lenbeam::cuda
