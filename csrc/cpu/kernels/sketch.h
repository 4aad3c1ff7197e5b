// The fast preset's way through the vocabulary: rank every token by the sketch, and rescore the
// best with their true weights.

// Each logit counts those above it. That is more work than a selection, but has no branch to miss.
inline float worst_to_keep(Ranking& ranking) {
  constexpr int kVectors = 2;
  float* logits = ranking.logits.data();
  const int size = ranking.size;
  std::fill_n(logits + size, kVectors * kLanes, INFINITY);
  Floats worst = splat(INFINITY);
  for (int first = 0; first < size; first += kVectors * kLanes) {
    Ints above[kVectors] = {};
    for (int other = 0; other < size; ++other) {
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v)
        above[v] -= splat(logits[other]) > load(logits + first + v * kLanes);
    }
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v)
      worst = above[v] < ranking.keep ? min(worst, load(logits + first + v * kLanes)) : worst;
  }
  return min_of_lanes(worst)[0];
}

// Leaves the best `keep`.
inline void cut_down(Ranking& ranking) {
  if (ranking.size <= ranking.keep) return;
  const float worst = ranking.threshold = worst_to_keep(ranking);
  float* logits = ranking.logits.data();
  int* tokens = ranking.tokens.data();
  int size = 0;
  for (int first = 0; first < ranking.size; first += kLanes) {
    const Floats own = load(logits + first);
    const Ints stays = (own >= worst) & (lane_numbers() < ranking.size - first);
    append_chosen(tokens + size, load_as<Ints>(tokens + first), stays);
    size += append_chosen(logits + size, Ints(own), stays);
  }
  for (int last = size - 1; size > ranking.keep; --last) {
    if (logits[last] != worst) continue;
    std::copy(logits + last + 1, logits + size, logits + last);
    std::copy(tokens + last + 1, tokens + size, tokens + last);
    --size;
  }
  ranking.size = size;
}

template <int kVectors>
LENBEAM_INLINE void rank_block(Floats (&logits)[kVectors], int first_token, int vocabulary,
                               Ranking& ranking) {
  const Floats threshold = splat(ranking.threshold);
  const Floats top = top_of_block(logits, vocabulary - first_token);
  if (__builtin_expect(!any_greater(top, threshold), true)) return;
  int size = ranking.size;
  LENBEAM_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Ints passes = logits[v] > threshold;
    append_chosen(&ranking.tokens[size], lane_numbers() + (first_token + v * kLanes), passes);
    size += append_chosen(&ranking.logits[size], Ints(logits[v]), passes);
  }
  ranking.size = size;
  if (size >= 2 * ranking.keep) cut_down(ranking);
}

struct RankResults {
  Ranking* rankings;
  int vocabulary;

  template <int kVectors>
  LENBEAM_INLINE void operator()(int row, int column, Floats (&logits)[kVectors]) const {
    rank_block(logits, column, vocabulary, rankings[row]);
  }
};

inline void project_and_rank(const Matrix& sketch, Rows in, Ranking* rankings, Scratch& scratch) {
  multiply(sketch, in, scratch, RankResults{rankings, sketch.outputs});
  for (int row = 0; row < in.count; ++row) cut_down(rankings[row]);
}

inline void rank(const float* logits, int vocabulary, Ranking& ranking) {
  constexpr int kVectors = Int8Tile::kVectors;
  for (int first = 0; first < vocabulary; first += kVectors * kLanes) {
    Floats block[kVectors];
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v) block[v] = load(logits + first + v * kLanes);
    rank_block(block, first, vocabulary, ranking);
  }
  cut_down(ranking);
}

// kLanes of a row's listed outputs. At the list's end, the last stands in for those that are
// missing.
struct ListedVector {
  int row, first;
  int outputs[kLanes];

  LENBEAM_INLINE void take(const Listed& listed, int own_row, int from) {
    row = own_row;
    first = from;
    if (size_t(first + kLanes) <= listed.count)
      return void(std::memcpy(outputs, listed.outputs + first, sizeof outputs));
    for (size_t i = 0; i < kLanes; ++i)
      outputs[i] = listed.outputs[std::min(first + i, listed.count - 1)];
  }
};

// The outputs share the sums across lanes. Their weights lie far apart in memory, so meanwhile it
// fetches those that come next.
template <bool kInt8>
void rescore_vector(const Matrix& matrix, const uint8_t* in, RowScale input, const Listed& listed,
                    const ListedVector& own, const ListedVector& next) {
  using Tile = std::conditional_t<kInt8, Int8Tile, Float32Tile>;
  using Vector = typename Tile::Vector;
  constexpr int kTogether = 4;
  const size_t bytes = size_t(matrix.words) * 4;
  const size_t whole = matrix.words / kLanes * sizeof(Vector);
  alignas(Floats) float square[kLanes * kLanes], biases[kLanes], weight_sums[kLanes],
      scales[kLanes];
  LENBEAM_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    biases[i] = matrix.bias[own.outputs[i]];
    weight_sums[i] = matrix.sums[own.outputs[i]];
    scales[i] = matrix.scales[own.outputs[i]];
  }
  for (int top = 0; top < kLanes; top += kTogether) {
    const uint8_t *weights[kTogether], *later[kTogether];
    LENBEAM_UNROLL
    for (int i = 0; i < kTogether; ++i) {
      weights[i] = matrix.packed + own.outputs[top + i] * bytes;
      later[i] = matrix.packed + next.outputs[top + i] * bytes;
    }
    Vector sums[kTogether] = {};
    for (size_t at = 0; at < whole; at += sizeof(Vector)) {
      const Vector x = load_as<Vector>(in + at);
      LENBEAM_UNROLL
      for (int i = 0; i < kTogether; ++i) {
        if (at % kCacheLine == 0) __builtin_prefetch(later[i] + at);
        sums[i] = add_products<Tile>(sums[i], x, load_as<Vector>(weights[i] + at));
      }
    }
    LENBEAM_UNROLL
    for (int i = 0; i < kTogether; ++i)
      store(square + (top + i) * kLanes, __builtin_convertvector(sums[i], Floats));
  }
  Floats totals = sum_each(square);
  if constexpr (kInt8)
    totals = (totals - input.zero * load(weight_sums)) * (load(scales) * input.scale);
  totals += load(biases);
  for (size_t at = whole; !kInt8 && at < bytes; at += sizeof(float))
    for (int i = 0; i < kLanes; ++i)
      totals[i] +=
          load_as<float>(in + at) * load_as<float>(matrix.packed + own.outputs[i] * bytes + at);
  store(listed.results + own.first, totals);
}

// Lists have many outputs in common. So all rows take their part of a stretch of the matrix while
// that is in the second-level cache.
template <bool kInt8>
void rescore_in(const Matrix& matrix, Rows in, const Listed* lists, Scratch& scratch) {
  constexpr size_t kStretchBytes = 256 << 10;
  const size_t bytes = size_t(matrix.words) * 4;
  uint8_t* levels = scratch.quantized.reserve(in.count * (bytes + sizeof(RowScale) + sizeof(int)));
  RowScale* scales = reinterpret_cast<RowScale*>(levels + in.count * bytes);
  int* taken = reinterpret_cast<int*>(scales + in.count);
  std::fill_n(scales, in.count, RowScale{});
  std::fill_n(taken, in.count, 0);
  if (kInt8) quantize(in, matrix.balance, bytes, levels, bytes, scales);

  // Each vector waits in this ring until it is known which comes kLater after it.
  constexpr size_t kLater = 2, kRing = 4;
  ListedVector ring[kRing];
  size_t count = 0;
  const auto run = [&](size_t index, size_t later) {
    const ListedVector& own = ring[index % kRing];
    const uint8_t* row = kInt8 ? levels + own.row * bytes : reinterpret_cast<uint8_t*>(in[own.row]);
    rescore_vector<kInt8>(matrix, row, scales[own.row], lists[own.row], own, ring[later % kRing]);
  };
  for (int end = 0; end < matrix.outputs;) {
    end += ceil_div(kStretchBytes, bytes);
    for (int row = 0; row < in.count; ++row) {
      const Listed& listed = lists[row];
      for (; size_t(taken[row]) < listed.count && listed.outputs[taken[row]] < end; ++count) {
        ring[count % kRing].take(listed, row, taken[row]);
        taken[row] += kLanes;
        if (count >= kLater) run(count - kLater, count);
      }
    }
  }
  for (size_t index = count - std::min(count, kLater); index < count; ++index) run(index, index);
}

inline void rescore(const Matrix& matrix, Rows in, const Listed* lists, Scratch& scratch) {
  const auto run = matrix.precision == Precision::kInt8 ? rescore_in<true> : rescore_in<false>;
  run(matrix, in, lists, scratch);
}
