// Rounds a row of activations to 256 levels that span its own range, zero among them.

// A value is (level - zero) * scale.
struct RowScale {
  float scale, zero;
};

// The scale is NaN if the row holds NaN or infinity.
LENBEAM_INLINE RowScale find_scale(const float* row, const float* balance, int depth) {
  Floats lows[4] = {}, highs[4] = {}, poison[4] = {};
  for (int i = 0; i < depth; i += 4 * kLanes) {
    LENBEAM_UNROLL
    for (int v = 0; v < 4; ++v) {
      const Floats x = load(row + i + v * kLanes) * load(balance + i + v * kLanes);
      lows[v] = min(lows[v], x);
      highs[v] = max(highs[v], x);
      poison[v] = fma(x, Floats{}, poison[v]);
    }
  }
  const float low = min_of_lanes(min(min(lows[0], lows[1]), min(lows[2], lows[3])))[0];
  const float high = max_of_lanes(max(max(highs[0], highs[1]), max(highs[2], highs[3])))[0];
  const float scale = std::max((high - low) / 255, 1e-30f) +
                      sum_of_lanes((poison[0] + poison[1]) + (poison[2] + poison[3]))[0];
  return {scale, (kLowestActivation - low / scale + kRounder) - kRounder};
}

LENBEAM_INLINE void write_levels(const float* row, const float* balance, int depth, RowScale found,
                                 uint8_t* levels) {
  const Floats inverse = splat(1 / found.scale), zero = splat(found.zero);
  for (int i = 0; i < depth; i += 4 * kLanes) {
    Ints rounded[4];
    LENBEAM_UNROLL
    for (int v = 0; v < 4; ++v) {
      const Floats x = load(row + i + v * kLanes) * load(balance + i + v * kLanes);
      rounded[v] = nearest_ints(fma(x, inverse, zero));
    }
    store_bytes(levels + i, rounded);
  }
}

// `depth` is a multiple of kRowPadding. A scale ends in a long chain of dependent steps, so the
// row before it is written meanwhile.
inline void quantize(Rows rows, const float* balance, int depth, uint8_t* levels, size_t stride,
                     RowScale* scales) {
  for (int row = 0; row <= rows.count; ++row) {
    if (row < rows.count) scales[row] = find_scale(rows[row], balance, depth);
    if (const int last = row - 1; last >= 0)
      write_levels(rows[last], balance, depth, scales[last], levels + last * stride);
  }
}
