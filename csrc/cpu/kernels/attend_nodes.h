// The decoder's self-attention for a few rows of one sentence, which read the ancestors that they
// share only once. A row's sums run in the order of its positions, whichever rows it goes with.
//
// A node holds [key, value][head][width] for one position, and then any scales, as [key, value]
// [head]. Nodes lie anywhere in memory, and a batch's do not fit the processor's caches. So each
// pass also fetches the same part of the next group's nodes, at an even pace. And it moves
// what the next pass reads of its own nodes up into the first-level cache.

template <class Value>
void write_node(const float* key_and_value, Heads heads, void* place) {
  Value* to = static_cast<Value*>(place);
  float* scales = reinterpret_cast<float*>(to + 2 * heads.total());
  for (int i = 0; i < 2 * heads.count; ++i) {
    const float scale =
        write_head(key_and_value + i * heads.width, heads.width, to + i * heads.width);
    if constexpr (kHasScales<Value>) scales[i] = scale;
  }
}

// Over one head's keys or values. A head's width is kStep, or else any multiple of that.
template <class Value, int kStep, bool kIsOneStep>
struct NodePass {
  static constexpr int kChunk = kStep / kLanes;  // In vectors.
  size_t offset, scale_offset, next_offset;      // Within a node, in bytes.
  int any_width;
  Nodes ahead;

  LENBEAM_INLINE int width() const { return kIsOneStep ? kStep : any_width; }
  LENBEAM_INLINE const Value* head(const uint8_t* node) const {
    return reinterpret_cast<const Value*>(node + offset);
  }
  LENBEAM_INLINE Floats scaled(Floats x, const uint8_t* node) const {
    return kHasScales<Value> ? x * load_as<float>(node + scale_offset) : x;
  }
  LENBEAM_INLINE void fetch_one() {
    if (!ahead.count) return;
    const uint8_t* node = ahead.data[--ahead.count];
    prefetch(node, offset, width() * sizeof(Value));
    if (kHasScales<Value> && scale_offset % kCacheLine == 0) prefetch(node, scale_offset, 1);
  }

  // products[row][position][lane], whose lanes add up to the score.
  template <int kRows>
  LENBEAM_INLINE void score(Rows queries, Nodes nodes, Rows products) {
    for (int i = 0; i < nodes.count; ++i) {
      fetch_one();
      __builtin_prefetch(nodes.data[i] + next_offset);
      const Value* keys = head(nodes.data[i]);
      Floats sums[kRows] = {};
      for (int column = 0; column < width(); column += kChunk * kLanes) {
        LENBEAM_UNROLL
        for (int v = 0; v < kChunk; ++v) {
          const int at = column + v * kLanes;
          const Floats key = load(keys + at);
          LENBEAM_UNROLL
          for (int row = 0; row < kRows; ++row)
            sums[row] = fma(load(queries[row] + at), key, sums[row]);
        }
      }
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row)
        store(products[row] + i * kLanes, scaled(sums[row], nodes.data[i]));
    }
  }

  template <int kRows, bool kAdds>
  LENBEAM_INLINE void mix(Rows weights, Nodes nodes, Rows out) {
    constexpr int kVectors = std::min(kChunk, kAttentionVectors * (kQueryTile / kRows));
    for (int column = 0; column < width(); column += kVectors * kLanes) {
      Floats sums[kRows][kVectors] = {};
      if constexpr (kAdds) {
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[0][v] = load(out[0] + column + v * kLanes);
      }
      for (int i = 0; i < nodes.count; ++i) {
        fetch_one();
        __builtin_prefetch(nodes.data[i] + next_offset);
        Floats values[kVectors];
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v)
          values[v] = load(head(nodes.data[i]) + column + v * kLanes);
        LENBEAM_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const Floats weight = scaled(splat(weights[row][i]), nodes.data[i]);
          LENBEAM_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[row][v] = fma(weight, values[v], sums[row][v]);
        }
      }
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row) {
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v) store(out[row] + column + v * kLanes, sums[row][v]);
      }
    }
  }
};

// A row's queries for successive heads lie a group apart. The rows may be one query's heads.
template <class Value, int kStep, bool kIsOneStep, int kRows = kQueryTile>
void attend_nodes_by(Rows queries, const Kin& kin, Nodes ahead, size_t offset, Heads heads,
                     PositionBias bias, Rows out, KeptWeights kept, bool rows_are_heads,
                     Scratch& scratch) {
  if constexpr (kRows > 1)
    if (queries.count < kRows)
      return attend_nodes_by<Value, kStep, kIsOneStep, kRows - 1>(
          queries, kin, ahead, offset, heads, bias, out, kept, rows_are_heads, scratch);
  const int shared = kin.shared.count, width = heads.width;
  // A row that continues the one before it is longer.
  const size_t stride = round_up(shared + kin.own[kRows - 1].count, kLanes);
  constexpr int kTogether = kSoftmaxRows / kRows;  // Heads.
  float* room = scratch.floats.reserve((kSoftmaxRows + kRows * kLanes) * stride);
  const HeadRows scores = {{room, kRows, stride}, kRows * stride};
  const Rows products = {room + kSoftmaxRows * stride, kRows, stride * kLanes};
  const HeadRows asked = {queries, size_t(heads.group) * width}, mixed = {out, asked.step};
  const auto length_of = [&](int row) { return shared + kin.own[row].count; };
  const auto pass = [&](size_t part, size_t next) {
    const size_t scales = offset + 2 * heads.total() * sizeof(Value);
    const size_t bytes = width * sizeof(Value);
    return NodePass<Value, kStep, kIsOneStep>{offset + part * bytes, scales + part * sizeof(float),
                                              offset + next * bytes, width, ahead};
  };
  for (int row = 0; row < kRows; ++row)
    for (int i = length_of(row); i % kLanes; ++i) store(products[row] + i * kLanes, Floats{});

  for (int first = 0; first < heads.count; first += kTogether) {
    const int end = std::min(first + kTogether, heads.count);
    ScoreRow rows[kSoftmaxRows];
    for (int head = first; head < end; ++head) {
      auto keys = pass(head, head + 1 < end ? head + 1 : heads.count + first);
      keys.template score<kRows>(asked[head], kin.shared, products);
      for (int row = 0; row < kRows; ++row)
        keys.template score<1>(asked[head].slice(row, 1), kin.own[row],
                               products.slice(row, 1).from_column(shared * kLanes));
      while (keys.ahead.count) keys.fetch_one();
      for (int row = 0; row < kRows; ++row) {
        const int length = length_of(row);
        float* own = scores[head - first][row];
        for (int i = 0; i < length; i += kLanes)
          store(own + i, sum_each(products[row] + i * kLanes));
        if (bias.keys) add_relative_keys(bias, asked[head][row], width, length - 1, length, own);
        if (bias.window && length > bias.window) std::fill_n(own, length - bias.window, -INFINITY);
        rows[(head - first) * kRows + row] = {own, bias.of(head, length - 1), length};
      }
    }
    softmax(rows, (end - first) * kRows);
    for (int head = first; head < end; ++head) {
      const Rows weights = scores[head - first];
      auto values = pass(heads.count + head, head + 1 < end ? heads.count + head + 1 : end);
      values.template mix<kRows, false>(weights, kin.shared, mixed[head]);
      for (int row = 0; row < kRows; ++row) {
        const int length = length_of(row), query = rows_are_heads ? 0 : row;
        if (length > shared)
          values.template mix<1, true>(weights.slice(row, 1).from_column(shared), kin.own[row],
                                       mixed[head].slice(row, 1));
        if (bias.values)
          add_relative_values(bias, weights[row], width, length - 1, length, mixed[head][row]);
        if (kept.sums) keep_weights(kept, query, head * heads.group + row - query, weights[row]);
      }
      while (values.ahead.count) values.fetch_one();
    }
  }
}

template <class Value>
void attend_nodes(Rows queries, const Kin& kin, Nodes ahead, size_t offset, Heads heads,
                  PositionBias bias, Rows out, KeptWeights kept, Scratch& scratch) {
  constexpr int kUsualWidth = 64;
  const int width = heads.width;
  auto attend = attend_nodes_by<Value, kMaxLanes, false>;
  if (width % kUsualWidth == 0) attend = attend_nodes_by<Value, kUsualWidth, false>;
  if (width == kUsualWidth) attend = attend_nodes_by<Value, kUsualWidth, true>;
  // A lone row has room in the tile, so the heads of a group take the place of further rows.
  const int together = queries.count == 1 ? kQueryTile : 1;
  for (int member = 0; member < heads.group; member += together, ahead = {}) {
    const auto part = [&](Rows rows) {
      if (together == 1) return rows.from_column(member * width);
      return Rows{rows.data + member * width, std::min(together, heads.group - member),
                  size_t(width)};
    };
    KeptWeights own = kept;
    if (own.sums) own.parts += member;
    attend(part(queries), kin, ahead, offset, heads, bias, part(out), own, together > 1, scratch);
  }
}
