// The length head's convolution over time, ReLU and max-pooling, in one pass.
// Its reference is `conv_pool` in lenbeam/length/heads.py.
//
// With the rows of a sentence end to end, the three that a position sees are one run of memory. So
// the convolution is a matrix product on overlapping rows, and pooling is its epilogue. Positions
// that see only padding all give the bias, and are never computed.

struct PoolResults {
  Rows out;
  int window;

  template <int kVectors>
  LENBEAM_INLINE void operator()(int row, int column, const Floats (&results)[kVectors]) const {
    float* place = out[row / window] + column;
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v, place += kLanes) {
      const Floats best = load(place);
      store(place, max(best, results[v]) + min(Floats{}, best));  // Adds 0, or an earlier NaN.
    }
  }
};

inline void conv_pool(const Matrix& filters, Rows in, int window, Rows out, Scratch& scratch) {
  const size_t width = filters.inputs / kConvTaps;
  const int positions = out.count * window;
  const int length = std::min(in.count, positions), computed = std::min(length + 1, positions);

  float* joined = scratch.floats.reserve((length + kConvTaps) * width);
  std::fill_n(joined, width, 0.0f);
  for (int row = 0; row < length; ++row) std::copy_n(in[row], width, joined + (row + 1) * width);
  std::fill_n(joined + (length + 1) * width, 2 * width, 0.0f);

  // A maximum that starts at zero is the ReLU.
  for (int row = 0; row < out.count; ++row)
    for (int channel = 0; channel < filters.outputs; channel += kLanes)
      store(out[row] + channel,
            (row + 1) * window > computed ? max(Floats{}, load(&filters.bias[channel])) : Floats{});
  multiply(filters, Rows{joined, computed, width}, scratch, PoolResults{out, window});
}
