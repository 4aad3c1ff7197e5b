// The tile's stand-in for rows that are mostly zero, as they are after a trained ReLU.
//
// It takes one row at a time, and only the words that are not zero, in the tile's order. So it
// gives the tile's results to the last bit, and the choice between them may depend on the batch.

// Arm's int8 rows are signed, and their zero is not a word of zero bits.
template <class Tile>
constexpr bool kSkipsZeros = std::is_same_v<Tile, Float32Tile> || kLowestActivation == 0;

// Rows share no loads here, so a word costs two or three times what it does in the tile.
constexpr float kMostDensity = 0.3f;

struct SparseRows {
  const SparseWord* words = nullptr;  // Null if the rows are too dense.
  const int* starts = nullptr;        // Of each row in `words`, and the end of the last.
};

// It gives up on dense rows at the first of them.
inline SparseRows list_words(const uint8_t* rows, size_t stride, int count, int words,
                             Scratch& scratch) {
  const auto most = [&](int listed) { return int(words * (0.5f + kMostDensity * listed)); };
  SparseWord* list = scratch.sparse_words.reserve(most(count) + words);
  int* starts = scratch.sparse_starts.reserve(count + 1);
  size_t size = starts[0] = 0;
  for (int row = 0; row < count; ++row, rows += stride) {
    LENBEAM_UNROLL
    for (int word = 0; word < words; ++word) {
      const int32_t bits = load_as<int32_t>(rows + word * 4);
      list[size] = {word, bits};
      size += bits != 0;
    }
    starts[row + 1] = size;
    if (starts[row + 1] > most(row + 1)) return {};
  }
  return {list, starts};
}

template <class Tile, class Vector = typename Tile::Vector>
__attribute__((noinline)) void multiply_sparse_row(const SparseRows& rows, int row,
                                                   TileInput& input, Vector* out) {
  TileInput in = input;
  Vector sums[Tile::kVectors] = {};
  const SparseWord* end = rows.words + rows.starts[row + 1];
  for (const SparseWord* each = rows.words + rows.starts[row]; each < end; ++each) {
    const Vector x = load_as<typename Tile::Word>(&each->bits) - Vector{};
    const uint8_t* weights = in.panel + each->word * sizeof sums;
    if (in.ahead_step) {
      fetch_ahead(in, 1);
    } else {  // The rows are few, and need only these same words of the next panel.
      for (size_t at = 0; at < sizeof sums; at += kCacheLine)
        __builtin_prefetch(reinterpret_cast<const void*>(in.ahead + (weights - in.panel) + at), 0,
                           2);
    }
    LENBEAM_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v)
      sums[v] = add_products<Tile>(sums[v], x, load_as<Vector>(weights + v * sizeof(Vector)));
  }
  input.ahead = in.ahead;
  LENBEAM_UNROLL
  for (int v = 0; v < Tile::kVectors; ++v) out[v] = sums[v];
}
