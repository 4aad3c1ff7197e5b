// Attention over a long sequence, one head at a time. It takes the keys in blocks that fit the
// first-level cache, and each query keeps a running softmax, so no row of scores is ever whole.
// Its reference is `Attention.attend` in lenbeam/nn/transformer.py.
//
// Both products have the form of a matrix's tile: a word of each query, or of its weights, is
// broadcast against vectors of keys, or of a value's columns. So one kernel serves an encoder's
// many queries and a beam's few.
//
// In int8 both are integer products. Each query, key and value has a scale, and the weights are
// rounded against the largest in their own block: against the row's largest, a thousand small ones
// would all become zero. Blocks are counted from position 0, so no query depends on another.

constexpr int kBlockRows = kRegisters == 32 ? 6 : 5;  // A beam of 5 always fits one tile.
constexpr int kBlockVectors = kRegisters / 8;
constexpr int kKeyPanel = kBlockVectors * kLanes;
constexpr int kKeyRun = 4 * kLanes;  // The last block is padded to this, which `store_bytes` takes.
constexpr int kQueryChunk = 4 * kBlockRows;  // These read a block while it is in the cache.

// Two products must fit 16 bits without VNNI, which leaves seven bits to one side. Arm's bytes are
// signed, so its queries need no zero point, and its weights have seven bits.
constexpr int kLargestQuery = kNarrowSums ? 63 : 127;
constexpr int kQueryZero = kLowestActivation ? 0 : kLargestQuery + 1;
constexpr float kLogLargestWeight = kNarrowSums || kLowestActivation ? 4.84f : 5.537f;  // 126, 254

constexpr float kLeastValueScale = 1e-12f;  // So that a value of zeros keeps its weight.
constexpr float kNoScore = -1e30f;          // Finite, so that a hidden block never gives inf - inf.

template <class Value>
struct KeyBlock {
  using Tile = std::conditional_t<kHasScales<Value>, Int8Tile, Float32Tile>;
  static constexpr int kPerWord = 4 / sizeof(Value);

  KeyBlock(const void* memory, int index, int width)
      : bytes(block_bytes(width, sizeof(Value))),
        biases(reinterpret_cast<float*>(uintptr_t(memory) + index * bytes)),
        key_scales(biases + kKeyBlock),
        value_inverses(biases + 2 * kKeyBlock),
        key_offsets(reinterpret_cast<int32_t*>(biases + 3 * kKeyBlock)),
        keys(reinterpret_cast<uint8_t*>(biases + 4 * kKeyBlock)),
        values(keys + kKeyBlock * width * sizeof(Value)) {}

  size_t bytes;
  // For each key. A bias holds the logarithm of its value's scale, which so joins the weight.
  float *biases, *key_scales, *value_inverses;
  int32_t* key_offsets;  // They take the queries' zero point out of the products.
  uint8_t* keys;         // [panel][word of the width][key in the panel]
  uint8_t* values;       // [word of the positions][column]
};

// Four vectors of levels, with one byte of each in every word.
LENBEAM_INLINE Bits interleave_bytes(const Ints (&levels)[4]) {
  return (Bits(levels[0]) & 0xff) | (Bits(levels[1]) & 0xff) << 8 | (Bits(levels[2]) & 0xff) << 16 |
         Bits(levels[3]) << 24;
}

// Up to kLanes keys, from that place in the block on.
template <class Value>
LENBEAM_INLINE void write_keys(Rows keys, int width, const KeyBlock<Value>& block, int place) {
  constexpr int kPerWord = KeyBlock<Value>::kPerWord;
  float inverses[kLanes] = {};
  for (int i = 0; i < keys.count; ++i) {
    const HeadScale found = head_scale<Value>(keys[i], width);
    block.key_scales[place + i] = found.scale;
    inverses[i] = found.inverse;
  }
  float* to = reinterpret_cast<float*>(block.keys) +
              place / kKeyPanel * kKeyPanel * width / kPerWord + place % kKeyPanel;
  Ints sums = {};
  for (int column = 0; column < width; column += kLanes) {
    Floats square[kLanes];
    LENBEAM_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = load(keys[std::min(i, keys.count - 1)] + column);
    transpose(square);
    LENBEAM_UNROLL
    for (int i = 0; i < kLanes; i += kPerWord, to += kKeyPanel) {
      if constexpr (kHasScales<Value>) {
        Ints levels[4];
        LENBEAM_UNROLL
        for (int j = 0; j < 4; ++j)
          sums += levels[j] = nearest_ints(square[i + j] * load(inverses));
        store(to, Floats(interleave_bytes(levels)));
      } else {
        store(to, square[i]);
      }
    }
  }
  store(reinterpret_cast<float*>(block.key_offsets + place), Floats(sums * -kQueryZero));
}

// Up to a word's worth of values.
template <class Value>
LENBEAM_INLINE void write_values(Rows values, int width, const KeyBlock<Value>& block, int place) {
  float* to = reinterpret_cast<float*>(block.values + place * width * sizeof(Value));
  if constexpr (!kHasScales<Value>) return void(std::copy_n(values[0], width, to));
  float inverses[4] = {};
  for (int i = 0; i < values.count; ++i) {
    const float scale = std::max(head_scale<Value>(values[i], width).scale, kLeastValueScale);
    block.biases[place + i] += std::log(scale);
    block.value_inverses[place + i] = inverses[i] = 1 / scale;
  }
  for (int column = 0; column < width; column += kLanes) {
    Ints levels[4];
    LENBEAM_UNROLL
    for (int i = 0; i < 4; ++i)
      levels[i] = nearest_ints(load(values[std::min(i, values.count - 1)] + column) * inverses[i]);
    store(to + column, Floats(interleave_bytes(levels)));
  }
}

template <class Value>
void write_blocks(Rows keys, Rows values, int width, const float* biases, void* memory) {
  constexpr int kPerWord = KeyBlock<Value>::kPerWord;
  for (int first = 0; first < keys.count; first += kKeyBlock) {
    const KeyBlock<Value> block(memory, first / kKeyBlock, width);
    const int count = std::min(kKeyBlock, keys.count - first);
    if (count < kKeyBlock) std::memset(block.biases, 0, block.bytes);
    for (int i = 0; i < kKeyBlock; ++i)
      block.biases[i] = i >= count ? -INFINITY : biases ? biases[first + i] : 0;
    for (int i = 0; i < count; i += kLanes)
      write_keys(keys.slice(first + i, std::min(kLanes, count - i)), width, block, i);
    for (int i = 0; i < count; i += kPerWord)
      write_values(values.slice(first + i, std::min(kPerWord, count - i)), width, block, i);
  }
}

// sums[row][v] += the products of each row's words with right[word][v]. Strides are in bytes.
struct BlockProduct {
  const uint8_t* left;
  size_t left_stride;
  const uint8_t* right;
  size_t right_stride;
  int words;
  size_t ahead;  // How many bytes past what it reads to prefetch.

  template <class Tile, int kRows, int kVectors, class Vector>
  LENBEAM_INLINE void add_to(Vector (&sums)[kRows][kVectors]) const {
    const uint8_t* from = right;
    size_t word = 0;
    do {
      Vector columns[kVectors];
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) columns[v] = load_as<Vector>(from + v * sizeof(Vector));
      prefetch(from, ahead, sizeof columns);
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Vector x =
            load_as<typename Tile::Word>(left + row * left_stride + word * 4) - Vector{};
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[row][v] = add_products<Tile>(sums[row][v], x, columns[v]);
          if constexpr (Tile::kNarrow) pin(sums[row][v]);
        }
      }
      from += right_stride;
    } while (++word < size_t(words));
  }
};

// What a query has gathered from the blocks so far. Its weights are relative to e^top.
struct RunningSoftmax {
  Floats top, total;   // The lanes of `total` add up to the sum of the weights.
  Floats kept, added;  // What the sums so far, and the present block's, are multiplied by.
  float query_scale;
};

// A tile of queries against one block.
template <class Value, int kRows>
struct BlockPass {
  using Tile = typename KeyBlock<Value>::Tile;
  using Vector = typename Tile::Vector;
  static constexpr int kPerWord = KeyBlock<Value>::kPerWord;

  const KeyBlock<Value>& block;
  int count, width;  // The keys, with their padding.
  size_t ahead;
  RunningSoftmax* states;
  float (*scores)[kKeyBlock];

  // Never inlined, as the matrices' tile is not.
  __attribute__((noinline)) void score(const uint8_t* queries, size_t stride, int first) const {
    const int words = width / kPerWord;
    Vector sums[kRows][kBlockVectors] = {};
    if constexpr (kHasScales<Value>) {
      LENBEAM_UNROLL
      for (int i = 0; i < kRows * kBlockVectors; ++i) {
        const int v = i % kBlockVectors;
        sums[i / kBlockVectors][v] = load_as<Ints>(block.key_offsets + first + v * kLanes);
      }
    }
    const uint8_t* panel = block.keys + first * words * 4;
    BlockProduct{queries, stride, panel, kKeyPanel * 4, words, ahead}.add_to<Tile>(sums);
    LENBEAM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      LENBEAM_UNROLL
      for (int v = 0; v < kBlockVectors; ++v) {
        const int key = first + v * kLanes;
        if constexpr (kHasScales<Value>) {
          const Floats product = to_floats(sums[row][v]) * load(block.key_scales + key);
          store(scores[row] + key,
                fma(product, splat(states[row].query_scale), load(block.biases + key)));
        } else {
          store(scores[row] + key, sums[row][v] + load(block.biases + key));
        }
      }
    }
  }

  // Turns each row's scores into weights, in their place. In int8 they take a quarter of it.
  LENBEAM_INLINE void weigh() const {
    Floats tops[kRows];
    LENBEAM_UNROLL
    for (int row = 0; row < kRows; ++row) tops[row] = splat(kNoScore);
    for (int key = 0; key < count; key += kLanes) {
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row) tops[row] = max(tops[row], load(scores[row] + key));
    }
    LENBEAM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      RunningSoftmax& state = states[row];
      tops[row] = max_of_lanes(tops[row]) - (kHasScales<Value> ? kLogLargestWeight : 0);
      const Floats top = max(state.top, tops[row]);
      state.kept = exp(state.top - top);
      state.added = exp(tops[row] - top);
      state.top = top;
    }
    for (int row = 0; row < kRows; ++row) {
      RunningSoftmax& state = states[row];
      state.total = fma(state.total, state.kept, weigh_row(scores[row], tops[row]) * state.added);
    }
  }

  // Returns the sum of the weights, by lanes.
  LENBEAM_INLINE Floats weigh_row(float* row, Floats top) const {
    Floats totals[4] = {};
    for (int first = 0; first < count; first += kKeyRun) {
      Ints levels[4];
      LENBEAM_UNROLL
      for (int v = 0; v < 4; ++v) {
        const int key = first + v * kLanes;
        if constexpr (kHasScales<Value>) {
          const Floats weights = rough_exp(load(row + key) - top);
          levels[v] = nearest_ints(weights);
          totals[v] = fma(weights, load(block.value_inverses + key), totals[v]);
        } else {
          const Floats weights = exp(load(row + key) - top);
          store(row + key, weights);
          totals[v] += weights;
        }
      }
      if constexpr (kHasScales<Value>) store_bytes(reinterpret_cast<uint8_t*>(row) + first, levels);
    }
    return (totals[0] + totals[1]) + (totals[2] + totals[3]);
  }

  template <int kVectors>
  __attribute__((noinline)) void mix(Rows out, int column) const {
    Vector sums[kRows][kVectors] = {};
    BlockProduct{reinterpret_cast<const uint8_t*>(scores),
                 sizeof *scores,
                 block.values + column * 4,
                 size_t(width) * 4,
                 count / kPerWord,
                 ahead}
        .add_to<Tile>(sums);
    LENBEAM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        float* place = out[row] + column + v * kLanes;
        const Floats mixed = __builtin_convertvector(sums[row][v], Floats);
        store(place, fma(load(place), states[row].kept, mixed * states[row].added));
      }
    }
  }
};

// Minus infinity for the keys, from position `first` on, that the query at `place` may not see.
inline void hide_keys(float* scores, int first, int count, Sight sight, int place) {
  const int begin = sight.reach ? std::clamp(place + 1 - sight.reach - first, 0, count) : 0;
  const int end = std::clamp(place + 1 - first, 0, count);
  std::fill(scores, scores + begin, -INFINITY);
  std::fill(scores + end, scores + count, -INFINITY);
}

// Up to kQueryChunk queries, which go through all their blocks together.
template <class Value>
struct QueryChunk {
  const BlockHead& head;
  Sight sight;
  Rows words;  // The queries, as the tile reads them.
  Rows out;
  Rows scores;  // All of each row's, or null if they are not wanted.
  RunningSoftmax states[kQueryChunk];

  template <int kRows = kBlockRows>
  void take_block(int top, int first_key) {
    if constexpr (kRows > 1)
      if (out.count - top < kRows) return take_block<kRows - 1>(top, first_key);
    const KeyBlock<Value> block(head.memory, first_key / kKeyBlock, head.width);
    const int count = std::min(kKeyBlock, round_up(head.length - first_key, kKeyRun));
    alignas(kCacheLine) float own[kRows][kKeyBlock];
    const size_t ahead = top ? 0 : block.bytes;  // The first tile fetches the next block.
    if (ahead) prefetch(block.biases, ahead, 4 * kKeyBlock * sizeof(float));
    const BlockPass<Value, kRows> pass = {block, count, head.width, ahead, states + top, own};
    for (int key = 0; key < count; key += kKeyPanel)
      pass.score(reinterpret_cast<const uint8_t*>(words[top]), words.stride * sizeof(float), key);
    for (int row = 0; sight.is_causal && row < kRows; ++row)
      hide_keys(own[row], first_key, count, sight, sight.first_query + top + row);
    for (int row = 0; scores.data && row < kRows; ++row)
      std::copy_n(own[row], count, scores[top + row] + first_key);
    pass.weigh();
    const Rows mixed = out.slice(top, kRows);
    int column = 0;
    for (; column + kKeyPanel <= head.width; column += kKeyPanel)
      pass.template mix<kBlockVectors>(mixed, column);
    for (; column < head.width; column += kLanes) pass.template mix<1>(mixed, column);
  }

  void run() {
    int begin = 0, end = head.length;
    if (sight.is_causal) end = std::min(end, sight.first_query + out.count);
    if (sight.reach) begin = std::max(sight.first_query + 1 - sight.reach, 0);
    for (int row = 0; row < out.count; ++row) {
      states[row].top = splat(kNoScore);
      states[row].total = Floats{};
      std::fill_n(out[row], head.width, 0.0f);
    }
    for (int first_key = begin / kKeyBlock * kKeyBlock; first_key < end; first_key += kKeyBlock)
      for (int top = 0; top < out.count; top += kBlockRows) take_block(top, first_key);
    for (int row = 0; row < out.count; ++row) {
      const Floats inverse = 1.0f / sum_of_lanes(states[row].total);
      for (float* place = out[row]; place < out[row] + head.width; place += kLanes)
        store(place, load(place) * inverse);
    }
  }
};

// Returns its scale.
LENBEAM_INLINE float quantize_query(const float* query, int width, int8_t* levels) {
  const HeadScale found = head_scale<int8_t>(query, width);
  constexpr float kShare = kLargestQuery / 127.0f;
  for (int at = 0; at < width; at += kLanes)
    store(levels + at, load(query + at) * (found.inverse * kShare));
  for (int at = 0; at < width; ++at) levels[at] = int8_t(levels[at] + kQueryZero);
  return found.scale / kShare;
}

// Adds a share of the weights that one query's scores give.
template <class Value>
void add_weights(const BlockHead& head, float* scores, float share, float* sums) {
  for (int first = 0; kHasScales<Value> && first < head.length; first += kKeyBlock) {
    const KeyBlock<Value> block(head.memory, first / kKeyBlock, head.width);
    for (int i = 0; i < std::min(kKeyBlock, head.length - first); ++i)
      scores[first + i] += std::log(block.value_inverses[i]);
  }
  const ScoreRow row = {scores, nullptr, head.length};
  softmax(&row, 1);
  for (int i = 0; i < head.length; ++i) sums[i] += scores[i] * share;
}

// `out` may be `queries`.
template <class Value>
void attend_blocks(Rows queries, const BlockHead& head, Sight sight, Rows out, Rows weights,
                   float share, Scratch& scratch) {
  const size_t padded = weights.data ? round_up(head.length, kKeyBlock) : 0;
  float* levels = scratch.floats.reserve(kQueryChunk * (head.width + padded));
  const Rows scores = {weights.data ? levels + kQueryChunk * head.width : nullptr, 0, padded};
  for (int first = 0; first < queries.count; first += kQueryChunk) {
    const int count = std::min(kQueryChunk, queries.count - first);
    const Rows asked = queries.slice(first, count);
    const Rows words = {levels, count, size_t(head.width / KeyBlock<Value>::kPerWord)};
    QueryChunk<Value> chunk = {head, sight, words, out.slice(first, count), scores, {}};
    chunk.sight.first_query += first;
    for (int row = 0; row < count; ++row) {
      if constexpr (kHasScales<Value>)
        chunk.states[row].query_scale =
            quantize_query(asked[row], head.width, reinterpret_cast<int8_t*>(words[row]));
      else
        std::copy_n(asked[row], head.width, words[row]);
    }
    chunk.run();
    for (int row = 0; weights.data && row < count; ++row)
      add_weights<Value>(head, scores[row], share, weights[first + row]);
  }
}
