// A few dozen outputs of one row, for the second pass over the vocabulary. Their weights lie far
// apart in memory, so each is fetched some outputs ahead.

inline void project_some(const Matrix& matrix, const float* in, const std::vector<int>& outputs,
                         float* results, Scratch& scratch) {
  constexpr size_t kAhead = 4;
  const size_t bytes = size_t(matrix.words) * 4;
  uint8_t* levels = scratch.quantized.reserve(bytes);
  const bool is_int8 = matrix.precision == Precision::kInt8;
  const RowScale input = is_int8 ? quantize(in, matrix.balance, bytes, levels) : RowScale{};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int output = outputs[i], later = outputs[std::min(i + kAhead, outputs.size() - 1)];
    for (size_t at = 0; at < bytes; at += kCacheLine)
      __builtin_prefetch(matrix.packed + later * bytes + at);
    for (const float* array : {matrix.bias, matrix.scales, matrix.sums})
      __builtin_prefetch(array + later);
    const uint8_t* weights = matrix.packed + output * bytes;
    if (is_int8) {
      Ints sums = {};
      for (size_t at = 0; at < bytes; at += sizeof(Ints))
        sums =
            add_products<Int8Tile>(sums, load_as<Ints>(levels + at), load_as<Ints>(weights + at));
      const float steps = sum_of_lanes(to_floats(sums))[0] - input.zero * matrix.sums[output];
      results[i] = steps * (matrix.scales[output] * input.scale) + matrix.bias[output];
    } else {
      const float* values = reinterpret_cast<const float*>(weights);
      Floats sums = {};
      int at = 0;
      for (; at + kLanes <= matrix.inputs; at += kLanes)
        sums = fma(load(in + at), load(values + at), sums);
      results[i] = sum_of_lanes(sums)[0] + matrix.bias[output];
      for (; at < matrix.inputs; ++at) results[i] += in[at] * values[at];
    }
  }
}
