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

// The outputs' weights lie far apart in memory, so each is fetched some outputs ahead.
inline void rescore(const Matrix& matrix, const float* in, const std::vector<int>& outputs,
                    float* results, Scratch& scratch) {
  constexpr size_t kAhead = 4;
  const size_t bytes = size_t(matrix.words) * 4;
  uint8_t* levels = scratch.quantized.reserve(bytes);
  const bool is_int8 = matrix.precision == Precision::kInt8;
  const RowScale input = is_int8 ? quantize(in, matrix.balance, bytes, levels) : RowScale{};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int output = outputs[i], later = outputs[std::min(i + kAhead, outputs.size() - 1)];
    for (size_t at = 0; at < bytes; at += kCacheLine)
      __builtin_prefetch(matrix.packed + later * bytes + at);
    for (const float* array : {matrix.bias, matrix.scales, matrix.sums})
      __builtin_prefetch(array + later);
    const uint8_t* weights = matrix.packed + output * bytes;
    if (is_int8) {
      Ints sums = {};
      for (size_t at = 0; at < bytes; at += sizeof(Ints))
        sums =
            add_products<Int8Tile>(sums, load_as<Ints>(levels + at), load_as<Ints>(weights + at));
      const float steps = sum_of_lanes(to_floats(sums))[0] - input.zero * matrix.sums[output];
      results[i] = steps * (matrix.scales[output] * input.scale) + matrix.bias[output];
    } else {
      const float* values = reinterpret_cast<const float*>(weights);
      Floats sums = {};
      int at = 0;
      for (; at + kLanes <= matrix.inputs; at += kLanes)
        sums = fma(load(in + at), load(values + at), sums);
      results[i] = sum_of_lanes(sums)[0] + matrix.bias[output];
      for (; at < matrix.inputs; ++at) results[i] += in[at] * values[at];
    }
  }
}
