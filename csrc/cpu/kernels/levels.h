// Keys and values in int8, with a scale for each head of each position. Attention is bound by
// reading them, and they are most of a batch's memory.

template <class Value>
constexpr bool kHasScales = std::is_same_v<Value, int8_t>;

struct HeadScale {
  float scale, inverse;
};

LENBEAM_INLINE Ints larger(Ints a, Ints b) { return a > b ? a : b; }

// The scale is NaN or infinite if a value is: as integers, their bits pass any finite value's.
template <class Value>
LENBEAM_INLINE HeadScale head_scale(const float* head, int width) {
  if constexpr (!kHasScales<Value>) return {1, 1};
  Ints top = Ints(splat(1e-30f));
  for (int at = 0; at < width; at += kLanes) top = larger(top, Ints(load(head + at)) & 0x7fffffff);
  LENBEAM_UNROLL
  for (int span = 1; span < kLanes; span *= 2) {
    Floats low, high;
    zip(Floats(top), Floats(top), low, high);
    top = larger(Ints(low), Ints(high));
  }
  return {Floats(top)[0] * (1.0f / 127), 127 / Floats(top)[0]};
}

// `levels` are values times the inverse of their scale.
LENBEAM_INLINE void store(int8_t* to, Floats levels) { store_low_bytes(to, nearest_ints(levels)); }

// Returns its scale.
template <class Value>
LENBEAM_INLINE float write_head(const float* head, int width, Value* to) {
  const HeadScale found = head_scale<Value>(head, width);
  for (int at = 0; at < width; at += kLanes) store(to + at, load(head + at) * found.inverse);
  return found.scale;
}
