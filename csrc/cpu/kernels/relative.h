// Shaw's relative positions, for one head of one query that is at `place` among `length` keys.

inline const float* at_distance(const float* table, const PositionBias& bias, int distance) {
  return table + std::clamp(distance, -bias.reach, bias.reach) * ptrdiff_t(bias.stride);
}

inline void add_relative_keys(const PositionBias& bias, const float* query, int width, int place,
                              int length, float* scores) {
  const float* last = nullptr;
  float product = 0;
  for (int i = 0; i < length; ++i) {
    if (const float* key = at_distance(bias.keys, bias, i - place); key != last) {
      Floats sum = {};
      for (int at = 0; at < width; at += kLanes) sum = fma(load(query + at), load(key + at), sum);
      product = sum_of_lanes(sum)[0];
      last = key;
    }
    scores[i] += product;
  }
}

inline void add_relative_values(const PositionBias& bias, const float* weights, int width,
                                int place, int length, float* out) {
  for (int at = 0; at < width; at += kLanes) {
    Floats sum = load(out + at);
    for (int i = 0; i < length; ++i)
      sum = fma(splat(weights[i]), load(at_distance(bias.values, bias, i - place) + at), sum);
    store(out + at, sum);
  }
}
