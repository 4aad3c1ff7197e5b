// RMSNorm and LayerNorm, a row at a time. A row's padding is zero, and stays zero.

inline void normalize(const Norm& norm, Rows in, Rows out) {
  constexpr int kChains = 4;  // Independent sums, to hide the latency of an addition.
  const int padded = round_up(norm.width, kChains * kLanes);
  const int whole = norm.width / (kChains * kLanes) * (kChains * kLanes);
  for (int row = 0; row < in.count; ++row) {
    const float* x = in[row];
    Floats mean = {};
    if (norm.centred) {
      for (int i = 0; i < padded; i += kLanes) mean += load(x + i);
      mean = sum_of_lanes(mean) / float(norm.width);
    }
    Floats squares[kChains] = {};
    for (int i = 0; i < whole; i += kChains * kLanes) {
      LENBEAM_UNROLL
      for (int chain = 0; chain < kChains; ++chain) {
        const Floats deviation = load(x + i + chain * kLanes) - mean;
        squares[chain] = fma(deviation, deviation, squares[chain]);
      }
    }
    float total = sum_of_lanes((squares[0] + squares[1]) + (squares[2] + squares[3]))[0];
    for (int i = whole; i < norm.width; ++i) total += (x[i] - mean[0]) * (x[i] - mean[0]);
    const Floats scale = splat(1 / std::sqrt(total / norm.width + norm.epsilon));
    float* y = out[row];
    for (int i = 0; i < padded; i += kLanes)
      store(y + i, fma((load(x + i) - mean) * scale, load(norm.gain + i), load(norm.bias + i)));
  }
}
