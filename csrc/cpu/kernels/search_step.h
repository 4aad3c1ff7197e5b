// The fused search step: log-softmax and top-k in one pass over logits that are never stored.
// Its reference is `best_candidates` in lenbeam/backends/reference/search.py.
//
// Each block of logits adds to its row's running sum of exponentials. Only a block that holds a
// marked token, or a logit good enough for the top list, takes the scalar path: a few dozen in a
// whole row. EOS is always marked, because the bonus that select_candidates adds can lift it from
// any rank. So are the tokens that are banned or penalised.

// Hides the logits from `count` on, and returns the largest of each lane.
template <int kVectors>
LENBEAM_INLINE Floats top_of_block(Floats (&logits)[kVectors], int count) {
  if (count < kVectors * kLanes) {
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v) logits[v] = keep_first(logits[v], count - v * kLanes);
  }
  Floats top = logits[0];
  LENBEAM_UNROLL
  for (int v = 1; v < kVectors; ++v) top = max(top, logits[v]);
  return top;
}

template <int kVectors>
LENBEAM_INLINE void summarize_block(Floats (&logits)[kVectors], int first_token, int vocabulary,
                                    RowSummary& summary) {
  constexpr int kSize = kVectors * kLanes;
  const Floats top = top_of_block(logits, vocabulary - first_token);
  float* sums = summary.sums;
  if (__builtin_expect(any_greater(top, splat(summary.threshold)) ||
                           unsigned(summary.next_marked - first_token) < kSize,
                       false)) {
    float block[kSize];
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v) store(block + v * kLanes, logits[v]);
    summary.inspect(block, first_token, kSize);
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v) logits[v] = load(block + v * kLanes);
    static_assert(kLanes <= RowSummary::kLanes);
    sums += RowSummary::kLanes;
  }
  Floats sum = exp(logits[0] - summary.max);
  LENBEAM_UNROLL
  for (int v = 1; v < kVectors; ++v) sum += exp(logits[v] - summary.max);
  store(sums, load(sums) + sum);
}

struct SummarizeResults {
  RowSummary* summaries;
  int vocabulary;

  template <int kVectors>
  LENBEAM_INLINE void operator()(int row, int column, Floats (&logits)[kVectors]) const {
    summarize_block(logits, column, vocabulary, summaries[row]);
  }
};

inline void project_and_summarize(const Matrix& vocabulary, Rows in, RowSummary* summaries,
                                  Scratch& scratch) {
  multiply(vocabulary, in, scratch, SummarizeResults{summaries, vocabulary.outputs});
}

inline void summarize(const float* logits, int vocabulary, RowSummary& summary) {
  static_assert(Int8Tile::kVectors == Float32Tile::kVectors, "blocks must be those of the tiles");
  constexpr int kVectors = Int8Tile::kVectors, kSize = kVectors * kLanes;
  float tail[kSize] = {};
  for (int first = 0; first < vocabulary; first += kSize) {
    const float* from = logits + first;
    if (first + kSize > vocabulary) {
      std::copy(from, logits + vocabulary, tail);
      from = tail;
    }
    Floats block[kVectors];
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v) block[v] = load(from + v * kLanes);
    summarize_block(block, first, vocabulary, summary);
  }
}
