// The decoder's self-attention for one row, read through its table of ancestors.
//
// A node holds [key, value][head][width] for one position, and nodes lie anywhere in memory. So
// keys are read a whole node at a time. A batch's nodes do not fit the processor's caches, and that
// pass also fetches those that later rows will need, at an even pace.

template <class Value>
void write_node(const float* key_and_value, Heads heads, void* place) {
  for (int i = 0; i < 2 * heads.total(); i += kLanes)
    store(static_cast<Value*>(place) + i, load(key_and_value + i));
}

// kChunk vectors at a time, which must divide a head's width.
template <class Value, int kChunk>
void attend_nodes_by(const float* query, Nodes own, Nodes ahead, size_t offset, Heads heads,
                     PositionBias bias, float* out, Scratch& scratch) {
  constexpr int kSquare = kLanes * kLanes, kLine = kCacheLine / sizeof(Value);
  const int total = heads.total(), length = own.count;
  uint8_t* const* nodes = own.data;
  const size_t stride = round_up(length, kLanes);
  float* scores = scratch.floats.reserve(heads.count * (stride + kSquare));  // [head][position]
  float* products = scores + heads.count * stride;  // [head][position in a block][lane]

  for (int first = 0, fetched = 0; first < length; first += kLanes) {
    const int count = std::min(kLanes, length - first);
    for (int i = 0; i < count; ++i) {
      for (; fetched * length < (first + i + 1) * ahead.count; ++fetched)
        for (int at = 0; at < 2 * total; at += kLine)
          __builtin_prefetch(ahead.data[fetched] + offset + at * sizeof(Value), 0, 2);
      const Value* key = reinterpret_cast<const Value*>(nodes[first + i] + offset);
      const Value* later =
          reinterpret_cast<const Value*>(nodes[std::min(first + i + 2, length - 1)] + offset);
      for (int head = 0, column = 0; head < heads.count; ++head) {
        Floats sum = {};
        for (const int end = column + heads.width; column < end; column += kChunk * kLanes) {
          LENBEAM_UNROLL
          for (int at = 0; at < kChunk * kLanes; at += kLanes) {
            sum = fma(load(query + column + at), load(key + column + at), sum);
            if (at % kLine == 0) __builtin_prefetch(later + column + at);
          }
        }
        store(products + head * kSquare + i * kLanes, sum);
      }
    }
    for (int head = 0; head < heads.count; ++head) {
      float* square = products + head * kSquare;
      for (int i = count; i < kLanes; ++i) store(square + i * kLanes, Floats{});
      store(scores + head * stride + first, sum_each(square));
    }
  }

  for (int head = 0; bias.keys && head < heads.count; ++head)
    add_relative_keys(bias, query + head * heads.width, heads.width, length - 1, length,
                      scores + head * stride);
  for (int head = 0; head < heads.count; ++head)
    softmax(scores + head * stride,
            bias.centre ? bias.centre + head * bias.stride - (length - 1) : nullptr, length);

  for (int column = 0; column < total; column += kChunk * kLanes) {
    const float* weights = scores + column / heads.width * stride;
    Floats sums[kChunk] = {};
    for (int position = 0; position < length; ++position) {
      const Value* value =
          reinterpret_cast<const Value*>(nodes[position] + offset) + total + column;
      const Floats weight = splat(weights[position]);
      LENBEAM_UNROLL
      for (int v = 0; v < kChunk; ++v) sums[v] = fma(weight, load(value + v * kLanes), sums[v]);
    }
    LENBEAM_UNROLL
    for (int v = 0; v < kChunk; ++v) store(out + column + v * kLanes, sums[v]);
  }
  for (int head = 0; bias.values && head < heads.count; ++head)
    add_relative_values(bias, scores + head * stride, heads.width, length - 1, length,
                        out + head * heads.width);
}

template <class Value>
void attend_nodes(const float* query, Nodes own, Nodes ahead, size_t offset, Heads heads,
                  PositionBias bias, float* out, Scratch& scratch) {
  constexpr int kUsualWidth = 64;
  const auto attend = heads.width % kUsualWidth == 0 ? attend_nodes_by<Value, kUsualWidth / kLanes>
                                                     : attend_nodes_by<Value, kMaxLanes / kLanes>;
  attend(query, own, ahead, offset, heads, bias, out, scratch);
}
