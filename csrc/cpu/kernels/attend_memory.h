// Attention of many queries over one sentence: the encoder's own, and the decoder's
// cross-attention, where a sentence's hypotheses share one reading of its keys and values.
//
// A memory is [head][keys, values, and any scales of each]. Keys are [block of kLanes positions]
// [width][kLanes], and values are [position][width]. Both products then broadcast from one side and
// read whole vectors from the other, with no sum across lanes.

constexpr int kAttentionVectors = kRegisters / 8;

template <class Value>
struct HeadMemory {
  HeadMemory(const void* memory, int head, int length, int width)
      : padded(round_up(length, kLanes)),
        bytes((padded + length) * width * sizeof(Value) +
              kHasScales<Value> * 2 * padded * sizeof(float)),
        keys(reinterpret_cast<Value*>(uintptr_t(memory) + head * bytes)),
        values(keys + padded * width),
        key_scales(reinterpret_cast<float*>(values + size_t(length) * width)),
        value_scales(key_scales + kHasScales<Value> * padded) {}

  size_t padded, bytes;
  Value *keys, *values;
  float *key_scales, *value_scales;
};

template <class Value>
void write_memory(Rows keys, Rows values, Heads heads, void* memory) {
  const int length = keys.count;
  for (int head = 0, first = 0; head < heads.count; ++head, first += heads.width) {
    const HeadMemory<Value> own(memory, head, length, heads.width);
    Value* to = own.keys;
    for (int position = 0; position < length; position += kLanes) {
      float inverses[kLanes] = {};
      if constexpr (kHasScales<Value>) {
        store(own.key_scales + position, Floats{});
        store(own.value_scales + position, Floats{});
        for (int i = 0; i < std::min(kLanes, length - position); ++i) {
          const HeadScale found = head_scale<Value>(keys[position + i] + first, heads.width);
          own.key_scales[position + i] = found.scale;
          inverses[i] = found.inverse;
        }
      }
      for (int column = first; column < first + heads.width; column += kLanes) {
        Floats square[kLanes];
        LENBEAM_UNROLL
        for (int i = 0; i < kLanes; ++i)
          square[i] = load(keys[std::min(position + i, length - 1)] + column);
        transpose(square);
        LENBEAM_UNROLL
        for (int i = 0; i < kLanes; ++i, to += kLanes)
          store(to, kHasScales<Value> ? square[i] * load(inverses) : square[i]);
      }
    }
    for (int position = 0; position < length; ++position, to += heads.width) {
      const float scale = write_head(values[position] + first, heads.width, to);
      if constexpr (kHasScales<Value>) own.value_scales[position] = scale;
    }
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
    const Value* fetched = right + size_t(first) * depth * kLanes;  // As much as it reads.
    int k = 0;
    do {
      Floats columns[kVectors];
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) columns[v] = load(from + v * vector_stride);
      prefetch(fetched, ahead, kVectors * kLanes * sizeof(Value));
      fetched += kVectors * kLanes;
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

LENBEAM_INLINE void multiply_each(Rows rows, const float* factors, Rows out) {
  for (int row = 0; row < rows.count; ++row)
    for (size_t i = 0; i < rows.stride; i += kLanes)
      store(out[row] + i, load(rows[row] + i) * load(factors + i));
}

template <class Value>
void attend_memory(Rows queries, const void* memory, int length, Heads heads, PositionBias bias,
                   Rows out, KeptWeights kept, Scratch& scratch) {
  const int blocks = ceil_div(length, kLanes);
  const size_t stride = blocks * kLanes, width = heads.width;
  float* score_rows = scratch.floats.reserve(2 * kQueryTile * stride);
  for (int head = 0; head < heads.count; ++head) {
    const HeadMemory<Value> own(memory, head, length, width);
    if constexpr (kHasScales<Value>)
      prefetch(own.key_scales, own.bytes, 2 * stride * sizeof(float));
    for (int first = 0; first < queries.count; first += kQueryTile) {
      const int count = std::min(kQueryTile, queries.count - first);
      const Rows scores = {score_rows, count, stride};
      const Rows asked = queries.slice(first, count).from_column(head * width);
      const Rows mixed = out.slice(first, count).from_column(head * width);
      SmallProduct<Value>{asked,          own.keys, heads.width, kLanes,
                          width * kLanes, blocks,   scores,      own.bytes}
          .run();
      if constexpr (kHasScales<Value>) multiply_each(scores, own.key_scales, scores);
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
      const Rows weights = kHasScales<Value> ? scores.slice(kQueryTile, count) : scores;
      if constexpr (kHasScales<Value>) multiply_each(scores, own.value_scales, weights);
      SmallProduct<Value>{weights, own.values,           length, width,
                          kLanes,  heads.width / kLanes, mixed,  own.bytes}
          .run();
      for (int row = 0; bias.values && row < count; ++row)
        add_relative_values(bias, scores[row], width, first + row, length, mixed[row]);
    }
  }
}
