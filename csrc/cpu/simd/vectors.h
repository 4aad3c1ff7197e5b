// The part of the SIMD layer that the compiler's vector extension gives for any kLanes.
//
// Each file in isa/ includes this, and adds the rest:
//   fma, max, min     max and min return NaN if their second argument is NaN
//   any_greater, zip  zip interleaves two vectors into two
//   append_chosen     stores the lanes whose mask is set, end to end, and returns their number. It
//                     may write a whole vector.
//   load of int8, store_low_bytes
//   store_bytes       clamps to the 256 values from kLowestActivation on
//   dot               int8 products, with `widen` if kNarrowSums is not 0, or `dot_pairs`
//   pin               stops the compiler from moving arithmetic across it

typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));

// Small functions whose arguments must stay in registers.
#define LENBEAM_INLINE __attribute__((always_inline)) inline
#ifndef LENBEAM_UNROLL  // Test builds leave it out, and compile several times as fast.
#define LENBEAM_UNROLL _Pragma("GCC unroll 32")
#endif

template <class Vector>
LENBEAM_INLINE Vector load_as(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

LENBEAM_INLINE Floats load(const float* from) { return load_as<Floats>(from); }

LENBEAM_INLINE void store(float* to, Floats vector) {
  typedef Floats Unaligned __attribute__((aligned(4)));
  *reinterpret_cast<Unaligned*>(to) = vector;
}

// Subtracting zero changes no value, so compilers emit the broadcast alone.
LENBEAM_INLINE Floats splat(float value) { return value - Floats{}; }
LENBEAM_INLINE Floats to_floats(Ints vector) { return __builtin_convertvector(vector, Floats); }

LENBEAM_INLINE Ints lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_as<Ints>(kNumbers);
}

// `append_chosen`, for a CPU that has no instruction for it.
LENBEAM_INLINE int append_lane_by_lane(void* to, Ints values, Ints mask) {
  int count = 0;
  LENBEAM_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    const int32_t value = values[lane];
    __builtin_memcpy(static_cast<char*>(to) + count * sizeof value, &value, sizeof value);
    count -= mask[lane];
  }
  return count;
}

// Into the second-level cache.
LENBEAM_INLINE void prefetch(const void* from, size_t ahead, int bytes) {
  for (int at = 0; at < bytes; at += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(from) + ahead + at), 0, 2);
}
