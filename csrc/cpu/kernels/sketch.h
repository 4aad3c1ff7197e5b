// The fast preset's way through the vocabulary: rank every token by the sketch, and rescore the
// best with their true weights.

LENBEAM_INLINE void rank_vector(Floats logits, int first_token, int vocabulary, Ranking& ranking) {
  if (__builtin_expect(!any_greater(logits, splat(ranking.threshold)), true)) return;
  float lanes[kLanes];
  store(lanes, logits);
  ranking.add(lanes, first_token, std::min(kLanes, vocabulary - first_token));
}

struct RankResults {
  Ranking* rankings;
  int vocabulary;

  template <int kVectors>
  LENBEAM_INLINE void operator()(int row, int column, const Floats (&logits)[kVectors]) const {
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v)
      rank_vector(logits[v], column + v * kLanes, vocabulary, rankings[row]);
  }
};

inline void project_and_rank(const Matrix& sketch, Rows in, Ranking* rankings, Scratch& scratch) {
  multiply(sketch, in, scratch, RankResults{rankings, sketch.outputs});
}

inline void rank(const float* logits, int vocabulary, Ranking& ranking) {
  for (int first = 0; first < vocabulary; first += kLanes)
    rank_vector(load(logits + first), first, vocabulary, ranking);
}

// The outputs' weights lie far apart in memory, so each is fetched some outputs ahead. A vector's
// worth of outputs share the sums across lanes.
template <bool kInt8>
void rescore_in(const Matrix& matrix, const float* in, const std::vector<int>& outputs,
                float* results, Scratch& scratch) {
  constexpr size_t kAhead = 12;
  const size_t bytes = size_t(matrix.words) * 4, count = outputs.size();
  const int whole = matrix.inputs / kLanes * kLanes;
  uint8_t* levels = scratch.quantized.reserve(bytes);
  const RowScale input = kInt8 ? quantize(in, matrix.balance, bytes, levels) : RowScale{};
  float square[kLanes * kLanes] = {}, totals[kLanes];
  for (size_t first = 0; first < count; first += kLanes) {
    const size_t size = std::min<size_t>(kLanes, count - first);
    for (size_t i = 0; i < size; ++i) {
      const uint8_t* weights = matrix.packed + outputs[first + i] * bytes;
      const uint8_t* later =
          matrix.packed + outputs[std::min(first + i + kAhead, count - 1)] * bytes;
      Ints levels_sum = {};
      Floats sum = {};
      for (size_t at = 0; at < (kInt8 ? bytes : size_t(whole) * 4); at += sizeof(Ints)) {
        if (at % kCacheLine == 0) __builtin_prefetch(later + at);
        if constexpr (kInt8)
          levels_sum = add_products<Int8Tile>(levels_sum, load_as<Ints>(levels + at),
                                              load_as<Ints>(weights + at));
        else
          sum = fma(load(in + at / 4), load_as<Floats>(weights + at), sum);
      }
      store(square + i * kLanes, kInt8 ? to_floats(levels_sum) : sum);
    }
    store(totals, sum_each(square));
    for (size_t i = 0; i < size; ++i) {
      const int output = outputs[first + i];
      float total = totals[i];
      if constexpr (kInt8)
        total = (total - input.zero * matrix.sums[output]) * (matrix.scales[output] * input.scale);
      total += matrix.bias[output];
      for (int at = whole; !kInt8 && at < matrix.inputs; ++at)
        total += in[at] * load_as<float>(matrix.packed + output * bytes + at * 4);
      results[first + i] = total;
    }
  }
}

inline void rescore(const Matrix& matrix, const float* in, const std::vector<int>& outputs,
                    float* results, Scratch& scratch) {
  const auto run = matrix.precision == Precision::kInt8 ? rescore_in<true> : rescore_in<false>;
  run(matrix, in, outputs, results, scratch);
}
