// The tile's stand-in for rows that are mostly zero, as they are after a trained ReLU.
//
// It takes one row at a time, and only the words that are not zero, in the tile's order. So it
// gives the tile's results to the last bit, and the choice between them may depend on the batch.

// Arm's int8 rows are signed, and their zero is not a word of zero bits.
template <class Tile>
constexpr bool kSkipsZeros = std::is_same_v<Tile, Float32Tile> || kLowestActivation == 0;

// A word of int8 is taken if any of its four inputs is not zero, so most of what is read is wasted.
// Many rows therefore take single inputs, from a copy of the panel that has a vector for each, and
// put four of those together as a word. Sums of integers are the same in any order. But 16-bit sums
// are bounded only for the words that packing made.
template <class Tile>
constexpr bool kRegroups = std::is_same_v<Tile, Int8Tile> && !Tile::kNarrow && Tile::kVectors == 4;
constexpr int kLeastRegroupedRows = 20;  // Fewer don't pay for the copy.

// Rows share no loads here, so a word costs two or three times what it does in the tile.
constexpr float kMostDensity = 0.3f, kMostRegroupedDensity = 0.55f;

struct SparseRows {
  const int32_t* words = nullptr;  // Null if the rows are too dense.
  const int32_t* places;           // Of each word in its row. Or if regrouped, of its four inputs.
  const int32_t* starts;           // Of each row in `words`, and the end of the last.
  bool is_regrouped = false;
};

// It gives up on dense rows at the first of them.
inline SparseRows list_words(const uint8_t* rows, size_t stride, int count, int words,
                             float density, Scratch& scratch) {
  const auto most = [&](int listed) { return int(words * (0.5f + density * listed)); };
  const size_t room = most(count) + words + kLanes;
  int32_t* listed = scratch.sparse_words.reserve(2 * room + count + 1);
  int32_t *places = listed + room, *starts = places + room;
  int size = starts[0] = 0;
  for (int row = 0; row < count; ++row, rows += stride) {
    int word = 0;
    for (; word + kLanes <= words; word += kLanes) {
      const Ints bits = load_as<Ints>(rows + word * 4);
      append_chosen(places + size, lane_numbers() + word, bits != 0);
      size += append_chosen(listed + size, bits, bits != 0);
    }
    for (; word < words; ++word) {
      places[size] = word;
      listed[size] = load_as<int32_t>(rows + word * 4);
      size += listed[size] != 0;
    }
    starts[row + 1] = size;
    if (size > most(row + 1)) return {};
  }
  return {listed, places, starts};
}

// Makes new words of each row's inputs that are not zero. The last is filled up with zeros.
inline SparseRows regroup_words(const SparseRows& rows, int count, int words, Scratch& scratch) {
  const size_t room = rows.starts[count] + kLanes;
  int32_t* regrouped = scratch.sparse_inputs.reserve(5 * room + count + 1 + 4 * words + 2 * kLanes);
  int32_t *places = regrouped + room, *starts = places + 4 * room, *levels = starts + count + 1;
  starts[0] = 0;
  for (int row = 0; row < count; ++row) {
    int32_t* own_places = places + 4 * starts[row];
    int size = 0;
    for (int i = rows.starts[row], end = rows.starts[row + 1]; i < end; i += kLanes) {
      const Ints bits = load_as<Ints>(rows.words + i) & (lane_numbers() < end - i);
      const Bits first_inputs = load_as<Bits>(rows.places + i) * 4;
      LENBEAM_UNROLL
      for (int byte = 0; byte < 4; ++byte) {
        const Ints level = bits >> 8 * byte & 0xff;
        append_chosen(own_places + size, Ints(first_inputs + byte), level != 0);
        size += append_chosen(levels + size, level, level != 0);
      }
    }
    std::fill_n(own_places + size, 3, 0);
    std::fill_n(levels + size, 3, 0);
    uint8_t* bytes = reinterpret_cast<uint8_t*>(regrouped + starts[row]);
    for (int i = 0; i < size + 3; ++i) bytes[i] = levels[i];
    starts[row + 1] = starts[row] + ceil_div(size, 4);
  }
  return {regrouped, places, starts, true};
}

template <class Tile>
SparseRows sparse_rows(const uint8_t* rows, size_t stride, int count, int words, Scratch& scratch) {
  if constexpr (!kSkipsZeros<Tile>) return {};
  const bool regroups = kRegroups<Tile> && count >= kLeastRegroupedRows;
  const float density = regroups ? kMostRegroupedDensity : kMostDensity;
  const SparseRows listed = list_words(rows, stride, count, words, density, scratch);
  return listed.words && regroups ? regroup_words(listed, count, words, scratch) : listed;
}

// Exchanges the upper fields of `low` with the lower fields of `high`, which `mask` marks.
LENBEAM_INLINE void exchange_fields(Bits& low, Bits& high, int bits, uint32_t mask) {
  const Bits lowered = low >> bits, raised = high << bits;
  low = raised ^ ((raised ^ low) & mask);
  high = high ^ ((high ^ lowered) & mask);
}

// In each lane, byte i of vector j changes places with byte j of vector i.
LENBEAM_INLINE void transpose_bytes(Bits (&vectors)[4]) {
  exchange_fields(vectors[0], vectors[1], 8, 0x00ff00ff);
  exchange_fields(vectors[2], vectors[3], 8, 0x00ff00ff);
  exchange_fields(vectors[0], vectors[2], 16, 0x0000ffff);
  exchange_fields(vectors[1], vectors[3], 16, 0x0000ffff);
}

// Returns a copy of the panel in which vector i has all its weights for input i.
inline const uint8_t* panel_by_inputs(const uint8_t* panel, int words, Scratch& scratch) {
  const size_t bytes = words * 4 * sizeof(Bits);
  uint8_t* copy = scratch.panel.reserve(bytes);
  for (size_t at = 0; at < bytes; at += 4 * sizeof(Bits)) {
    Bits vectors[4];
    LENBEAM_UNROLL
    for (int v = 0; v < 4; ++v) vectors[v] = load_as<Bits>(panel + at + v * sizeof(Bits));
    transpose_bytes(vectors);
    LENBEAM_UNROLL
    for (int v = 0; v < 4; ++v)
      store(reinterpret_cast<float*>(copy + at) + v * kLanes, Floats(vectors[v]));
  }
  return copy;
}

template <class Tile, bool kIsRegrouped, class Vector = typename Tile::Vector>
__attribute__((noinline)) void multiply_sparse_row(const SparseRows& rows, int row,
                                                   TileInput& input, Vector* out) {
  TileInput in = input;
  Vector sums[Tile::kVectors] = {};
  for (size_t i = rows.starts[row], end = rows.starts[row + 1]; i < end; ++i) {
    Bits weights[Tile::kVectors];
    if constexpr (kIsRegrouped) {
      fetch_ahead(in, 1);
      LENBEAM_UNROLL
      for (int v = 0; v < 4; ++v)
        weights[v] = load_as<Bits>(in.panel + rows.places[4 * i + v] * sizeof(Bits));
      transpose_bytes(weights);
    } else {
      const size_t place = rows.places[i] * sizeof sums;
      if (in.ahead_step)
        fetch_ahead(in, 1);
      else  // The rows are few, and need only these same words of the next panel.
        prefetch(nullptr, in.ahead + place, sizeof sums);
      LENBEAM_UNROLL
      for (int v = 0; v < Tile::kVectors; ++v)
        weights[v] = load_as<Bits>(in.panel + place + v * sizeof(Bits));
    }
    const Vector x = load_as<typename Tile::Word>(rows.words + i) - Vector{};
    LENBEAM_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v)
      sums[v] = add_products<Tile>(sums[v], x, Vector(weights[v]));
  }
  input.ahead = in.ahead;
  LENBEAM_UNROLL
  for (int v = 0; v < Tile::kVectors; ++v) out[v] = sums[v];
}
