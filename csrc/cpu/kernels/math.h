// Vector mathematics. Every function passes NaN on, so that a broken model ends in an error.

// Adding this leaves a small float's nearest integer in the low bits of the sum.
constexpr float kRounder = 0x1.8p23f;

LENBEAM_INLINE Ints nearest_ints(Floats x) {
  return Ints(Bits(x + kRounder) - Bits(splat(kRounder)));
}

// e^x within 3e-7 of itself, for x up to 80. Below -60 it gives e^-60, which is lost in any sum
// that matters and keeps later products clear of the slow subnormal range.
LENBEAM_INLINE Floats exp(Floats x) {
  x = max(splat(-60.0f), x);
  const Floats rounded = fma(x, splat(1.44269504f), splat(kRounder));
  const Floats n = rounded - kRounder;
  // r = x - n ln 2, with ln 2 in two parts so that the first product is exact.
  const Floats r = fma(n, splat(-0x1.7f7d1cp-20f), fma(n, splat(-0x1.62e4p-1f), x));
  Floats series = splat(1.0f / 720);
  LENBEAM_UNROLL
  for (float term : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f})
    series = fma(series, r, splat(term));
  return series * Floats((Bits(rounded) + 127) << 23);
}

// The same within 2e-3 of itself, for what is then rounded to a byte.
LENBEAM_INLINE Floats rough_exp(Floats x) {
  x = max(splat(-60.0f), x);
  const Floats rounded = fma(x, splat(1.44269504f), splat(kRounder + 127));
  const Floats r = fma(x, splat(1.44269504f), (kRounder + 127) - rounded);
  const Floats power = fma(fma(splat(0.23842894f), r, splat(0.70344801f)), r, splat(1.00044314f));
  return power * Floats(Bits(rounded) << 23);
}

LENBEAM_INLINE Floats times_sigmoid(Floats x, Floats gate) {
  return x / (1.0f + exp(min(splat(60.0f), -gate)));
}

LENBEAM_INLINE Floats gelu_tanh(Floats x) {
  return times_sigmoid(x, x * fma(x * x, splat(0.044715f), splat(1.0f)) * 1.59576912f);
}

// With erfc by formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
LENBEAM_INLINE Floats gelu(Floats x) {
  const Floats z = max(-x, x) * 0.70710678f;
  const Floats t = 1.0f / fma(z, splat(0.3275911f), splat(1.0f));
  Floats series = splat(1.061405429f);
  LENBEAM_UNROLL
  for (float term : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f})
    series = fma(series, t, splat(term));
  return max(Floats{}, x) - z * 0.70710678f * series * t * exp(-z * z);
}

// Each of these leaves its result in every lane.
#define LENBEAM_ACROSS_LANES(name, combined)       \
  LENBEAM_INLINE Floats name(Floats x) {           \
    LENBEAM_UNROLL                                 \
    for (int span = 1; span < kLanes; span *= 2) { \
      Floats low, high;                            \
      zip(x, x, low, high);                        \
      x = combined;                                \
    }                                              \
    return x;                                      \
  }
LENBEAM_ACROSS_LANES(sum_of_lanes, low + high)
LENBEAM_ACROSS_LANES(max_of_lanes, max(low, high))
LENBEAM_ACROSS_LANES(min_of_lanes, min(low, high))
#undef LENBEAM_ACROSS_LANES

// Lane i of the result is the sum of the lanes of vectors[i], or their maximum.
template <bool kIsMaximum, int kCount = kLanes>
LENBEAM_INLINE Floats reduce_each(const float* vectors, int stride = kLanes) {
  if constexpr (kCount == 1) {
    return load(vectors);
  } else {
    Floats low, high;
    zip(reduce_each<kIsMaximum, kCount / 2>(vectors, 2 * stride),
        reduce_each<kIsMaximum, kCount / 2>(vectors + stride, 2 * stride), low, high);
    return kIsMaximum ? max(low, high) : low + high;
  }
}

LENBEAM_INLINE Floats sum_each(const float* vectors) { return reduce_each<false>(vectors); }
LENBEAM_INLINE Floats max_of_each(const float* vectors) { return reduce_each<true>(vectors); }

LENBEAM_INLINE void transpose(Floats (&square)[kLanes]) {
  LENBEAM_UNROLL
  for (int span = 1; span < kLanes; span *= 2) {
    Floats zipped[kLanes];
    LENBEAM_UNROLL
    for (int i = 0; i < kLanes / 2; ++i)
      zip(square[i], square[i + kLanes / 2], zipped[2 * i], zipped[2 * i + 1]);
    LENBEAM_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = zipped[i];
  }
}

// Minus infinity in each lane from `count` on.
LENBEAM_INLINE Floats keep_first(Floats x, int count) {
  return min((splat(count - 0.5f) - to_floats(lane_numbers())) * INFINITY, x);
}
