// The speed limit that benchmarks hold the matrix kernels against: a tile's own instructions, with
// no loads, no stores and no epilogue.

template <class Tile>
double run_tile_arithmetic(int repeats, int products_in_word) {
  using Vector = typename Tile::Vector;
  constexpr int kSums = Tile::kRows * Tile::kVectors, kStep = Tile::kNarrow ? Tile::kNarrow : 1;
  Vector sums[kSums] = {}, x = {}, weights = {};
  pin(weights);
  for (int repeat = 0; repeat < repeats; ++repeat) {
    LENBEAM_UNROLL
    for (int i = 0; i < kSums; ++i) {
      Vector sum = Tile::kNarrow ? Vector{} : sums[i];
      LENBEAM_UNROLL
      for (int step = 0; step < kStep; ++step) {
        pin(x);
        if constexpr (Tile::kWords == 2)
          sum = dot_pairs(sum, x, weights);
        else
          sum = dot(sum, x, weights);
        pin(sum);
      }
      if constexpr (Tile::kNarrow) sum = sums[i] + widen(sum);
      pin(sums[i] = sum);
    }
  }
  return double(repeats) * kSums * kStep * kLanes * Tile::kWords * products_in_word;
}

inline double run_peak(Precision precision, int repeats) {
  return precision == Precision::kInt8 ? run_tile_arithmetic<Int8Tile>(repeats, 4)
                                       : run_tile_arithmetic<Float32Tile>(repeats, 1);
}
