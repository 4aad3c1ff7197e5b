// The orthonormal Hadamard transform of each block of a row, in Sylvester's order. It spreads one
// large value over its whole block, so that rounding the row to int8 leaves levels for the others.
// `hadamard` in lenbeam/backends/native/rewriting.py does the same to the weights.
//
// Every stage has one form: the sums and the differences of the block's two halves, interleaved.
// So a block stays in registers, and needs no shuffle but `zip`.

inline void hadamard(Rows rows, int width) {
  static_assert(kHadamardBlock == 64, "the scale is for that size");
  constexpr float kScale = 0.125f;
  constexpr int kVectors = kHadamardBlock / kLanes, kHalf = kVectors / 2;
  for (int row = 0; row < rows.count; ++row) {
    float* const end = rows[row] + round_up(width, kHadamardBlock);
    std::fill(rows[row] + width, end, 0.0f);
    for (float* block = rows[row]; block < end; block += kHadamardBlock) {
      Floats x[kVectors];
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) x[v] = load(block + v * kLanes) * kScale;
      LENBEAM_UNROLL
      for (int span = 1; span < kHadamardBlock; span *= 2) {
        Floats next[kVectors];
        LENBEAM_UNROLL
        for (int v = 0; v < kHalf; ++v)
          zip(x[v] + x[kHalf + v], x[v] - x[kHalf + v], next[2 * v], next[2 * v + 1]);
        LENBEAM_UNROLL
        for (int v = 0; v < kVectors; ++v) x[v] = next[v];
      }
      LENBEAM_UNROLL
      for (int v = 0; v < kVectors; ++v) store(block + v * kLanes, x[v]);
    }
  }
}
