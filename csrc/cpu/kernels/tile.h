// The innermost loop of a matrix product: a few rows against one panel of weights.
//
// A word is four bytes: one float, or four int8 values. Each step broadcasts one word of each row,
// and multiplies it with the same word of kVectors * kLanes outputs. The shape, set by each file in
// isa/, is the largest whose sums stay in registers.

struct Float32Tile {
  using Word = float;
  using Vector = Floats;
  static constexpr int kRows = kFloat32Tile[0], kVectors = kFloat32Tile[1];
  static constexpr int kPanel = kVectors * kLanes;
  static constexpr int kNarrow = 0, kWords = 1;
};

struct Int8Tile {
  using Word = int32_t;
  using Vector = Ints;
  static constexpr int kRows = kInt8Tile[0], kVectors = kInt8Tile[1];
  static constexpr int kPanel = kVectors * kLanes;
  static constexpr int kNarrow = kNarrowSums, kWords = kInt8Tile[2];  // See Layout.
};

LENBEAM_INLINE Floats dot(Floats sums, Floats activations, Floats weights) {
  return fma(activations, weights, sums);
}

// One `dot`, into sums of full width.
template <class Tile, class Vector>
LENBEAM_INLINE Vector add_products(Vector sums, Vector activations, Vector weights) {
  if constexpr (Tile::kNarrow)
    return sums + widen(dot(Vector{}, activations, weights));
  else
    return dot(sums, activations, weights);
}

struct TileInput {
  const uint8_t* rows;
  size_t stride;  // In bytes.
  const uint8_t* panel;
  int words;
  // Each word prefetches `ahead` and moves it on: together, a panel's tiles fetch the next panel.
  uintptr_t ahead;
  size_t ahead_step;
};

// With few rows a panel has few tiles, and each word's share is several cache lines.
LENBEAM_INLINE void fetch_ahead(TileInput& in, int words) {
  uintptr_t line = in.ahead;
  in.ahead += in.ahead_step * words;
  do __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
  while (__builtin_expect((line += kCacheLine) < in.ahead, false));
}

template <class Tile, int kRows, class Vector>
LENBEAM_INLINE void add_word(const TileInput& in, size_t word,
                             Vector (&sums)[kRows][Tile::kVectors]) {
  Vector weights[Tile::kVectors];
  LENBEAM_UNROLL
  for (int v = 0; v < Tile::kVectors; ++v)
    weights[v] = load_as<Vector>(in.panel + (word * Tile::kVectors + v) * sizeof(Vector));
  LENBEAM_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Vector x = load_as<typename Tile::Word>(in.rows + row * in.stride + word * 4) - Vector{};
    LENBEAM_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      sums[row][v] = dot(sums[row][v], x, weights[v]);
      if constexpr (Tile::kNarrow) pin(sums[row][v]);
    }
  }
}

// Never inlined: an epilogue's constants would push the sums out of their registers.
template <class Tile, int kRows, class Vector = typename Tile::Vector>
__attribute__((noinline)) void multiply_tile(const TileInput& input,
                                             Vector (*out)[Tile::kVectors]) {
  constexpr int kStep = Tile::kNarrow ? Tile::kNarrow : 1;
  TileInput in = input;
  Vector sums[kRows][Tile::kVectors] = {};
  size_t word = 0;
  do {
    fetch_ahead(in, kStep);
    if constexpr (Tile::kNarrow) {
      Vector narrow[kRows][Tile::kVectors] = {};
      LENBEAM_UNROLL
      for (int i = 0; i < kStep; ++i) add_word<Tile>(in, word + i, narrow);
      LENBEAM_UNROLL
      for (int row = 0; row < kRows; ++row) {
        LENBEAM_UNROLL
        for (int v = 0; v < Tile::kVectors; ++v) sums[row][v] += widen(narrow[row][v]);
      }
    } else {
      add_word<Tile>(in, word, sums);
    }
  } while ((word += kStep) < size_t(in.words));
  LENBEAM_UNROLL
  for (int row = 0; row < kRows; ++row) {
    LENBEAM_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) out[row][v] = sums[row][v];
  }
}

// The same for an instruction that takes two words of two rows and of two outputs.
template <class Tile, int kRows, class Vector = typename Tile::Vector>
__attribute__((noinline)) void multiply_tile_in_pairs(const TileInput& input,
                                                      Vector (*out)[Tile::kVectors]) {
  typedef int64_t Halves __attribute__((vector_size(16)));
  constexpr int kPairs = (kRows + 1) / 2, kColumns = 2 * Tile::kVectors;
  TileInput in = input;
  Vector sums[kPairs][kColumns] = {};
  for (int word = 0; word < in.words; word += 2, in.rows += 8) {
    fetch_ahead(in, 2);
    Vector x[kPairs];
    LENBEAM_UNROLL
    for (int pair = 0; pair < kPairs; ++pair)
      x[pair] =
          Vector(Halves{load_as<int64_t>(in.rows + 2 * pair * in.stride),
                        load_as<int64_t>(in.rows + std::min(2 * pair + 1, kRows - 1) * in.stride)});
    LENBEAM_UNROLL
    for (int column = 0; column < kColumns; ++column, in.panel += sizeof(Vector)) {
      Vector weights = load_as<Vector>(in.panel);
      pin(weights);
      LENBEAM_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        sums[pair][column] = dot_pairs(sums[pair][column], x[pair], weights);
        pin(sums[pair][column]);
      }
    }
  }
  LENBEAM_UNROLL
  for (int row = 0; row < kRows; ++row) {
    LENBEAM_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v)
      out[row][v] = Vector(
          Halves{Halves(sums[row / 2][2 * v])[row % 2], Halves(sums[row / 2][2 * v + 1])[row % 2]});
  }
}

// Either, for any number of rows up to the tile's.
template <class Tile, int kRows = Tile::kRows>
LENBEAM_INLINE void multiply_rows(int rows, const TileInput& in,
                                  typename Tile::Vector (*out)[Tile::kVectors]) {
  if constexpr (kRows > 1)
    if (rows < kRows) return multiply_rows<Tile, kRows - 1>(rows, in, out);
  if constexpr (Tile::kWords == 2)
    multiply_tile_in_pairs<Tile, kRows>(in, out);
  else
    multiply_tile<Tile, kRows>(in, out);
}
