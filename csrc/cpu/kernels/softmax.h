// The softmax of many short rows of attention's scores, in place.
//
// One row is a chain of dependent steps, most of them across its lanes, on which the processor
// would wait. So each step is taken for kLanes rows in turn, and those share their work across
// lanes.

// Attention gathers so many rows, from several heads if its queries are few.
constexpr int kSoftmaxRows = kMaxLanes;

// Both arrays are read in whole vectors.
struct ScoreRow {
  float* scores;
  const float* bias;  // It may be null.
  int length;
};

// Adds the bias and hides the padding. Returns the largest score of each lane.
LENBEAM_INLINE Floats complete_scores(ScoreRow row) {
  Floats top = splat(-INFINITY);
  for (int i = 0; i < row.length; i += kLanes) {
    Floats x = load(row.scores + i);
    if (row.bias) x += load(row.bias + i);
    x = keep_first(x, row.length - i);
    store(row.scores + i, x);
    top = max(top, x);
  }
  return top;
}

// Returns the sum of each lane.
LENBEAM_INLINE Floats exponentiate(ScoreRow row, float top) {
  Floats sum = {};
  for (int i = 0; i < row.length; i += kLanes) {
    const Floats x = exp(load(row.scores + i) - top);
    store(row.scores + i, x);
    sum += x;
  }
  return sum;
}

inline void softmax(const ScoreRow* rows, int count) {
  alignas(Floats) float lanes[kLanes * kLanes], tops[kLanes], inverses[kLanes];
  for (int i = count; i < kLanes; ++i) store(lanes + i * kLanes, splat(1));
  for (; count > 0; count -= kLanes, rows += kLanes) {
    const int size = std::min(count, kLanes);
    for (int i = 0; i < size; ++i) store(lanes + i * kLanes, complete_scores(rows[i]));
    store(tops, max_of_each(lanes));
    for (int i = 0; i < size; ++i) store(lanes + i * kLanes, exponentiate(rows[i], tops[i]));
    store(inverses, 1.0f / sum_each(lanes));
    for (int i = 0; i < size; ++i) {
      const ScoreRow row = rows[i];
      for (int at = 0; at < row.length; at += kLanes)
        store(row.scores + at, load(row.scores + at) * inverses[i]);
    }
  }
}
