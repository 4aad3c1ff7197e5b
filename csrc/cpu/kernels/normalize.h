// RMSNorm and LayerNorm. A row's padding is zero, and stays zero.

constexpr int kNormChains = 4;  // Independent sums, to hide the latency of an addition.

LENBEAM_INLINE Floats mean_of(const float* x, int width) {
  Floats sum = {};
  for (int i = 0; i < width; i += kLanes) sum += load(x + i);
  return sum_of_lanes(sum) / float(width);
}

LENBEAM_INLINE float variance_of(const float* x, int width, Floats mean) {
  const int whole = width / (kNormChains * kLanes) * (kNormChains * kLanes);
  Floats squares[kNormChains] = {};
  for (int i = 0; i < whole; i += kNormChains * kLanes) {
    LENBEAM_UNROLL
    for (int chain = 0; chain < kNormChains; ++chain) {
      const Floats deviation = load(x + i + chain * kLanes) - mean;
      squares[chain] = fma(deviation, deviation, squares[chain]);
    }
  }
  float total = sum_of_lanes((squares[0] + squares[1]) + (squares[2] + squares[3]))[0];
  for (int i = whole; i < width; ++i) total += (x[i] - mean[0]) * (x[i] - mean[0]);
  return total / width;
}

// Each step waits long for the one before it, so a few rows take each in turn.
inline void normalize(const Norm& norm, Rows in, Rows out) {
  constexpr int kTogether = 4;
  const int padded = round_up(norm.width, kNormChains * kLanes);
  const float *gain = norm.gain, *bias = norm.bias;
  for (int top = 0; top < in.count; top += kTogether) {
    const int count = std::min(kTogether, in.count - top);
    Floats means[kTogether] = {};
    float scales[kTogether];
    for (int row = 0; norm.centred && row < count; ++row)
      means[row] = mean_of(in[top + row], norm.width);
    for (int row = 0; row < count; ++row)
      scales[row] =
          1 / std::sqrt(variance_of(in[top + row], norm.width, means[row]) + norm.epsilon);
    for (int row = 0; row < count; ++row) {
      const Floats mean = means[row], scale = splat(scales[row]);
      const float* x = in[top + row];
      float* y = out[top + row];
      for (int i = 0; i < padded; i += kLanes)
        store(y + i, fma((load(x + i) - mean) * scale, load(gain + i), load(bias + i)));
    }
  }
}
