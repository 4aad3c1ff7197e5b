// The fused search step. Its reference is `best_candidates` in lenbeam/backends/reference.py.
//
// One block for each row reads its logits once. Each thread keeps a running maximum, a running sum
// and its own best token. The row's best is the best of those; to find the next, the block looks
// again at the winning thread's share alone. Then one block for each sentence ranks its rows'
// candidates, and takes the step with the engine's own bookkeeping.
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

// A larger key is a higher logit, or the same logit and a lower token. 0 is no token.
using Key = unsigned long long;

__device__ Key to_key(float logit, int token) {
  if (!(logit > -INFINITY)) return 0;
  const unsigned bits = __float_as_uint(logit == 0 ? 0.0f : logit);
  return Key(bits >> 31 ? ~bits : bits | 1u << 31) << 32 | ~unsigned(token);
}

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

// Writes a row's best `beam` tokens and then EOS, whose score is NaN if the logits give no
// distribution. Where there are too few tokens, the scores are minus infinity.
template <class T>
__global__ void __launch_bounds__(kThreads) summarize_rows(SlotStep step, Candidate* candidates) {
  const int thread = threadIdx.x, hypothesis = blockIdx.x % step.beam;
  const int64_t row = blockIdx.x, slot = step.slots[row / step.beam];
  if (hypothesis >= step.beams[slot].live) return;
  const T* logits = static_cast<const T*>(step.logits) + row * step.stride;

  float own_max = -FLT_MAX, own_sum = 0, best_logit = -INFINITY;
  int best_token = 0;
#pragma unroll 4
  for (int first = thread * kRun; first < step.vocabulary; first += kThreads * kRun) {
    const Run<T> run = *reinterpret_cast<const Run<T>*>(logits + first);
    const Run<uint8_t> banned = *reinterpret_cast<const Run<uint8_t>*>(step.banned + first);
    float x[kRun];
    const float old_max = own_max;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      x[i] = first + i < step.vocabulary ? float(run.values[i]) : -INFINITY;
      own_max = fmaxf(own_max, x[i]);
    }
    own_sum *= __expf(old_max - own_max);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      own_sum += __expf(x[i] - own_max);
      if (x[i] > best_logit && !banned.values[i]) best_logit = x[i], best_token = first + i;
    }
  }
  const float row_max = across_block(own_max, Larger{});
  const float log_sum = logf(across_block(own_sum * __expf(own_max - row_max), Sum{}));
  const float so_far = step.beams[slot].sums[hypothesis];

  Candidate* out = candidates + row * (step.beam + 1);
  if (thread == 0) {
    const float score = so_far + (float(logits[step.eos]) - row_max - log_sum);
    out[step.beam] = {score + step.eos_bonus(slot), hypothesis, step.eos};
  }
  Key own_best = to_key(best_logit, best_token);
  for (int rank = 0; rank < step.beam; ++rank) {
    const Key best = across_block(own_best, Larger{});
    const int token = ~unsigned(best);
    if (thread == 0) {
      const float score = best ? so_far + (float(logits[token]) - row_max - log_sum) : -INFINITY;
      out[rank] = {score, hypothesis, token};
    }
    if (!best || rank + 1 == step.beam) continue;
    const int owner = token / kRun % kThreads;
    Key next = 0;
    for (int other = (thread / kRun * kThreads + owner) * kRun + thread % kRun;
         other < step.vocabulary; other += kThreads * kThreads) {
      const Key key = step.banned[other] ? 0 : to_key(float(logits[other]), other);
      if (key < best && key > next) next = key;
    }
    next = across_block(next, Larger{});
    if (thread == owner) own_best = next;
  }
}

// A candidate's rank is the number of those that go before it.
__global__ void __launch_bounds__(kThreads)
    advance_beams(SlotStep step, const Candidate* candidates) {
  __shared__ Candidate ranked[2 * kMaxBeam];
  const int64_t sentence = blockIdx.x, slot = step.slots[sentence];
  const int count = step.beams[slot].live * (step.beam + 1);
  if (count == 0) return;
  candidates += sentence * step.beam * (step.beam + 1);

  int kept = 0, broken = 0;
  for (int i = threadIdx.x; i < count; i += kThreads) {
    const Candidate candidate = candidates[i];
    broken |= candidate.score != candidate.score;
    if (!(candidate.score > -INFINITY)) continue;
    int rank = 0;
    for (int other = 0; other < count; ++other) rank += ranks_before(candidates[other], candidate);
    if (rank >= 2 * step.beam) continue;
    ranked[rank] = candidate;
    kept = Larger{}(kept, rank + 1);
  }
  kept = across_block(kept, Larger{});
  broken = across_block(broken, Larger{});
  if (threadIdx.x != 0) return;
  if (broken)
    step.fail(slot);
  else
    step.advance(slot, ranked, kept);
}

}  // namespace

bool usable() { return can_launch(advance_beams); }

void search_step(const SlotStep& step, Element element, Candidate* candidates, void* stream) {
  with_type(element, [&](auto value) {
    launch(summarize_rows<decltype(value)>, dim3(step.sentences * step.beam), kThreads, stream,
           step, candidates);
  });
  launch(advance_beams, dim3(step.sentences), kThreads, stream, step,
         static_cast<const Candidate*>(candidates));
}

}  // namespace lenbeam::cuda
