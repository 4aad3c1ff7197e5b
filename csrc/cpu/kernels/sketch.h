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

// Up to kLanes outputs, which share the sums across lanes. Their weights lie far apart in memory,
// so each is fetched some outputs ahead.
template <bool kInt8>
LENBEAM_INLINE void rescore_vector(const Matrix& matrix, const uint8_t* in, RowScale input,
                                   const Listed& listed, size_t first, float* square) {
  constexpr size_t kAhead = 12;
  const size_t bytes = size_t(matrix.words) * 4;
  const size_t size = std::min<size_t>(kLanes, listed.count - first);
  const int whole = matrix.inputs / kLanes * kLanes;
  for (size_t i = 0; i < size; ++i) {
    const uint8_t* weights = matrix.packed + listed.outputs[first + i] * bytes;
    const uint8_t* later =
        matrix.packed + listed.outputs[std::min(first + i + kAhead, listed.count - 1)] * bytes;
    Ints levels_sum = {};
    Floats sum = {};
    for (size_t at = 0; at < (kInt8 ? bytes : size_t(whole) * 4); at += sizeof(Ints)) {
      if (at % kCacheLine == 0) __builtin_prefetch(later + at);
      if constexpr (kInt8)
        levels_sum =
            add_products<Int8Tile>(levels_sum, load_as<Ints>(in + at), load_as<Ints>(weights + at));
      else
        sum = fma(load_as<Floats>(in + at), load_as<Floats>(weights + at), sum);
    }
    store(square + i * kLanes, kInt8 ? to_floats(levels_sum) : sum);
  }
  float totals[kLanes];
  store(totals, sum_each(square));
  for (size_t i = 0; i < size; ++i) {
    const int output = listed.outputs[first + i];
    float total = totals[i];
    if constexpr (kInt8)
      total = (total - input.zero * matrix.sums[output]) * (matrix.scales[output] * input.scale);
    total += matrix.bias[output];
    for (int at = whole; !kInt8 && at < matrix.inputs; ++at)
      total +=
          load_as<float>(in + at * 4) * load_as<float>(matrix.packed + output * bytes + at * 4);
    listed.results[first + i] = total;
  }
}

// Lists have many outputs in common. So all rows take their part of a stretch of the matrix while
// that is in the second-level cache.
template <bool kInt8>
void rescore_in(const Matrix& matrix, Rows in, const Listed* lists, Scratch& scratch) {
  constexpr size_t kStretchBytes = 256 << 10;
  struct Place {
    RowScale input;
    size_t done;
  };
  const size_t bytes = size_t(matrix.words) * 4;
  uint8_t* levels = scratch.quantized.reserve(in.count * (bytes + sizeof(Place)));
  Place* places = reinterpret_cast<Place*>(levels + in.count * bytes);
  for (int row = 0; row < in.count; ++row) {
    places[row] = {};
    if (kInt8) places[row].input = quantize(in[row], matrix.balance, bytes, levels + row * bytes);
  }
  float square[kLanes * kLanes] = {};
  for (int end = 0; end < matrix.outputs;) {
    end += ceil_div(kStretchBytes, bytes);
    for (int row = 0; row < in.count; ++row) {
      const Listed& listed = lists[row];
      const uint8_t* own = kInt8 ? levels + row * bytes : reinterpret_cast<uint8_t*>(in[row]);
      size_t& done = places[row].done;
      for (; done < listed.count && listed.outputs[done] < end; done += kLanes)
        rescore_vector<kInt8>(matrix, own, places[row].input, listed, done, square);
    }
  }
}

inline void rescore(const Matrix& matrix, Rows in, const Listed* lists, Scratch& scratch) {
  const auto run = matrix.precision == Precision::kInt8 ? rescore_in<true> : rescore_in<false>;
  run(matrix, in, lists, scratch);
}
