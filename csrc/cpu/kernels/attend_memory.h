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
        bytes(bytes_for(length, width)),
        keys(reinterpret_cast<Value*>(uintptr_t(memory) + head * bytes)),
        values(keys + padded * width),
        key_scales(reinterpret_cast<float*>(values + size_t(length) * width)),
        value_scales(key_scales + kHasScales<Value> * padded) {}

  static size_t bytes_for(int length, int width) {
    const size_t padded = round_up(length, kLanes);
    return (padded + length) * width * sizeof(Value) +
           kHasScales<Value> * 2 * padded * sizeof(float);
  }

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

// How far the upcoming memory has been fetched.
struct Fetched {
  uintptr_t next, end;

  LENBEAM_INLINE void advance(int bytes) {
    if (next >= end) return;
    prefetch(nullptr, next, bytes);
    next += bytes;
  }
};

// The same rows of several heads, which lie `step` floats apart.
struct HeadRows {
  Rows first;
  size_t step;

  LENBEAM_INLINE Rows operator[](int head) const { return first.from_column(head * step); }
  LENBEAM_INLINE HeadRows slice(int top, int count) const {
    return {first.slice(top, count), step};
  }
};

// Keys or values as [head][k][vector], with the step from one to the next of each.
template <class Value>
struct HeadVectors {
  const Value* data;
  size_t head_stride, depth_stride, vector_stride;
};

// For each head, out[row][vector v] = the sum over k of left[row][k] * right[k][v]. One or two rows
// have too few sums to hide the latency of a multiply-add, so their tile takes several heads.
template <class Value>
struct SmallProduct {
  HeadRows left;
  HeadVectors<Value> right;
  HeadRows out;
  int heads, depth, vectors;
  Fetched& fetched;  // It moves on by as much as the product reads.

  LENBEAM_INLINE void run() const {
    for (int top = 0; top < left.first.count; top += kQueryTile) run_rows(top);
  }

  template <int kRows = kQueryTile>
  LENBEAM_INLINE void run_rows(int top) const {
    if constexpr (kRows > 1)
      if (left.first.count - top < kRows) return run_rows<kRows - 1>(top);
    for (int head = 0; head < heads; head += kQueryTile / kRows)
      for (int first = 0; first < vectors; first += kAttentionVectors)
        run_vectors<kRows>(head, top, first);
  }

  template <int kRows, int kVectors = kAttentionVectors>
  LENBEAM_INLINE void run_vectors(int head, int top, int first) const {
    if constexpr (kVectors > 1)
      if (vectors - first < kVectors) return run_vectors<kRows, kVectors - 1>(head, top, first);
    tile<kRows, kVectors>(head, top, first);
  }

  template <int kRows, int kVectors>
  __attribute__((noinline)) void tile(int first_head, int top, int first) const {
    constexpr int kHeads = kQueryTile / kRows;
    // If heads run out, the last is done again.
    int own[kHeads];
    const float* rows[kHeads][kRows];
    const Value* from[kHeads];
    LENBEAM_UNROLL
    for (int h = 0; h < kHeads; ++h) {
      own[h] = std::min(first_head + h, heads - 1);
      from[h] = right.data + own[h] * right.head_stride + first * right.vector_stride;
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row) rows[h][row] = left[own[h]][top + row];
    }
    Floats sums[kHeads][kRows][kVectors] = {};
    Fetched ahead = fetched;
    size_t k = 0;
    do {
      ahead.advance(kHeads * kVectors * kLanes * sizeof(Value));
      LENBEAM_UNROLL
      for (int h = 0; h < kHeads; ++h) {
        Floats columns[kVectors];
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v) columns[v] = load(from[h] + v * right.vector_stride);
        from[h] += right.depth_stride;
        LENBEAM_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const Floats x = splat(rows[h][row][k]);
          LENBEAM_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[h][row][v] = fma(x, columns[v], sums[h][row][v]);
        }
      }
    } while (++k < size_t(depth));
    fetched = ahead;
    LENBEAM_UNROLL
    for (int i = 0; i < kHeads * kRows; ++i) {
      float* to = out[own[i / kRows]][top + i % kRows] + first * kLanes;
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) store(to + v * kLanes, sums[i / kRows][i % kRows][v]);
    }
  }
};

LENBEAM_INLINE void multiply_each(Rows rows, const float* factors, Rows out) {
  for (int row = 0; row < rows.count; ++row)
    for (size_t i = 0; i < rows.stride; i += kLanes)
      store(out[row] + i, load(rows[row] + i) * load(factors + i));
}

// Adds one query's weights, if that head is kept.
inline void keep_weights(const KeptWeights& kept, int query, int head, const float* weights) {
  if (kept.parts[head] < 0) return;
  float* sums = kept.sums + (size_t(query) * kept.part_count + kept.parts[head]) * kept.length;
  const float share = kept.share;
  for (int i = 0; i < kept.length; ++i) sums[i] += weights[i] * share;
}

template <class Value>
struct MemoryPass {
  Rows queries, out;
  const void* memory;
  int length, width;
  const PositionBias& bias;
  const KeptWeights& kept;
  Rows room;  // For twice kSoftmaxRows rows of scores.
  Fetched fetched;

  // For `count` queries from `top` on, and `heads` heads: at most kSoftmaxRows pairs.
  void attend(int top, int count, int first_head, int heads) {
    const HeadMemory<Value> first(memory, first_head, length, width);
    const size_t step = width, head_stride = first.bytes / sizeof(Value);
    const HeadRows asked = {queries.slice(top, count).from_column(first_head * step), step};
    const HeadRows mixed = {out.slice(top, count).from_column(first_head * step), step};
    const HeadRows scores = {room.slice(0, count), count * room.stride};
    const HeadRows weights = kHasScales<Value> ? scores.slice(kSoftmaxRows, count) : scores;

    const HeadVectors<Value> keys = {first.keys, head_stride, kLanes, step * kLanes};
    SmallProduct<Value>{asked, keys, scores, heads, width, ceil_div(length, kLanes), fetched}.run();
    ScoreRow rows[kSoftmaxRows];
    int gathered = 0;
    for (int h = 0; h < heads; ++h) {
      const HeadMemory<Value> own(memory, first_head + h, length, width);
      if constexpr (kHasScales<Value>) multiply_each(scores[h], own.key_scales, scores[h]);
      for (int row = 0; row < count; ++row) {
        if (bias.keys)
          add_relative_keys(bias, asked[h][row], width, top + row, length, scores[h][row]);
        rows[gathered++] = {scores[h][row], bias.of(first_head + h, top + row), length};
      }
    }
    if (gathered) softmax(rows, gathered);
    for (int h = 0; h < heads; ++h) {
      const HeadMemory<Value> own(memory, first_head + h, length, width);
      for (int row = 0; kept.sums && row < count; ++row)
        keep_weights(kept, top + row, first_head + h, scores[h][row]);
      if constexpr (kHasScales<Value>) multiply_each(scores[h], own.value_scales, weights[h]);
    }
    const HeadVectors<Value> values = {first.values, head_stride, step, kLanes};
    SmallProduct<Value>{weights, values, mixed, heads, length, width / kLanes, fetched}.run();
    for (int h = 0; bias.values && h < heads; ++h)
      for (int row = 0; row < count; ++row)
        add_relative_values(bias, scores[h][row], width, top + row, length, mixed[h][row]);
  }
};

template <class Value>
void attend_memory(Rows queries, Memory memory, Memory ahead, Heads heads, PositionBias bias,
                   Rows out, KeptWeights kept, Scratch& scratch) {
  const size_t stride = round_up(memory.length, kLanes);
  const Rows room = {scratch.floats.reserve(2 * kSoftmaxRows * stride), 2 * kSoftmaxRows, stride};
  const size_t head_bytes = HeadMemory<Value>::bytes_for(ahead.length, heads.width);
  const Fetched none = {uintptr_t(ahead.data), uintptr_t(ahead.data) + heads.count * head_bytes};
  MemoryPass<Value> pass = {queries, out,  memory.data, memory.length, heads.width,
                            bias,    kept, room,        none};
  const int together = std::max(kSoftmaxRows / queries.count, 1);
  for (int head = 0; head < heads.count; head += together)
    for (int top = 0; top < queries.count; top += kSoftmaxRows)
      pass.attend(top, std::min(kSoftmaxRows, queries.count - top), head,
                  std::min(together, heads.count - head));
  while (pass.fetched.next < pass.fetched.end) pass.fetched.advance(kCacheLine);
}
