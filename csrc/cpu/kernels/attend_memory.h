// Attention of many queries over one sentence: the encoder's own, and the decoder's
// cross-attention, where a sentence's hypotheses share one reading of its keys and values.
//
// A memory is [head][keys, then values]. Keys are [block of kLanes positions][width][kLanes], and
// values are [position][width]. Both products then broadcast from one side and read whole vectors
// from the other, with no sum across lanes.

constexpr int kQueryTile = 4;
constexpr int kAttentionVectors = kRegisters / 8;

inline size_t key_count(int length, Heads heads) {
  return size_t(round_up(length, kLanes)) * heads.width;
}
inline size_t head_count(int length, Heads heads) {
  return key_count(length, heads) + size_t(length) * heads.width;
}

template <class Value>
void write_memory(Rows keys, Rows values, Heads heads, void* memory) {
  const int length = keys.count;
  Value* to = static_cast<Value*>(memory);
  for (int first = 0; first < heads.total(); first += heads.width) {
    for (int position = 0; position < length; position += kLanes) {
      for (int column = first; column < first + heads.width; column += kLanes) {
        Floats square[kLanes];
        LENBEAM_UNROLL
        for (int i = 0; i < kLanes; ++i)
          square[i] = load(keys[std::min(position + i, length - 1)] + column);
        transpose(square);
        LENBEAM_UNROLL
        for (int i = 0; i < kLanes; ++i, to += kLanes) store(to, square[i]);
      }
    }
    for (int position = 0; position < length; ++position)
      for (int column = first; column < first + heads.width; column += kLanes, to += kLanes)
        store(to, load(values[position] + column));
  }
}

// out[row][vector v] = the sum over k of left[row][k] * right[k * depth_stride + v *
// vector_stride].
template <class Value>
struct SmallProduct {
  Rows left;
  const Value* right;
  int depth;
  size_t depth_stride, vector_stride;
  int vectors;
  Rows out;
  size_t ahead;  // How many bytes past what it reads to prefetch.

  template <int kRows = kQueryTile, int kVectors = kAttentionVectors>
  LENBEAM_INLINE void run(int first = 0) const {
    if constexpr (kRows > 1)
      if (left.count < kRows) return run<kRows - 1>();
    for (; first + kVectors <= vectors; first += kVectors) tile<kRows, kVectors>(first);
    if constexpr (kVectors > 1) finish<kRows, kVectors - 1>(first);
  }

  template <int kRows, int kVectors>
  LENBEAM_INLINE void finish(int first) const {
    if (vectors - first == kVectors) return tile<kRows, kVectors>(first);
    if constexpr (kVectors > 1) finish<kRows, kVectors - 1>(first);
  }

  template <int kRows, int kVectors>
  __attribute__((noinline)) void tile(int first) const {
    Floats sums[kRows][kVectors] = {};
    const Value* from = right + first * vector_stride;
    int k = 0;
    do {
      Floats columns[kVectors];
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Value* place = from + v * vector_stride;
        columns[v] = load(place);
        __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(place) + ahead), 0, 2);
      }
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Floats x = splat(left[row][k]);
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[row][v] = fma(x, columns[v], sums[row][v]);
      }
      from += depth_stride;
    } while (++k < depth);
    LENBEAM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) store(out[row] + (first + v) * kLanes, sums[row][v]);
    }
  }
};

template <class Value>
void attend_memory(Rows queries, const void* memory, int length, Heads heads, PositionBias bias,
                   Rows out, KeptWeights kept, Scratch& scratch) {
  const int blocks = ceil_div(length, kLanes);
  const size_t stride = blocks * kLanes, width = heads.width;
  const size_t next_head = head_count(length, heads) * sizeof(Value);
  float* score_rows = scratch.floats.reserve(kQueryTile * stride);
  for (int head = 0; head < heads.count; ++head) {
    const Value* keys = static_cast<const Value*>(memory) + head * head_count(length, heads);
    const Value* values = keys + key_count(length, heads);
    for (int first = 0; first < queries.count; first += kQueryTile) {
      const int count = std::min(kQueryTile, queries.count - first);
      const Rows scores = {score_rows, count, stride};
      const Rows asked = queries.slice(first, count).from_column(head * width);
      const Rows mixed = out.slice(first, count).from_column(head * width);
      SmallProduct<Value>{asked,          keys,   heads.width, kLanes,
                          width * kLanes, blocks, scores,      next_head}
          .run();
      for (int row = 0; bias.keys && row < count; ++row)
        add_relative_keys(bias, asked[row], width, first + row, length, scores[row]);
      for (int row = 0; row < count; ++row)
        softmax(scores[row],
                bias.centre ? bias.centre + head * bias.stride - (first + row) : nullptr, length);
      for (int row = 0; kept.sums && kept.parts[head] >= 0 && row < count; ++row) {
        float* sums =
            kept.sums + (size_t(first + row) * kept.part_count + kept.parts[head]) * length;
        for (int i = 0; i < length; ++i) sums[i] += scores[row][i] * kept.share;
      }
      SmallProduct<Value>{scores, values,   length, width, kLanes, heads.width / kLanes,
                          mixed,  next_head}
          .run();
      for (int row = 0; bias.values && row < count; ++row)
        add_relative_values(bias, scores[row], width, first + row, length, mixed[row]);
    }
  }
}
