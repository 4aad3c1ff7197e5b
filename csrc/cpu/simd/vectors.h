// The part of the SIMD layer that the compiler's vector extension gives for any kLanes.
//
// Each file in isa/ includes this, and adds the rest:
//   fma, max, min     max and min return NaN if their second argument is NaN
//   any_greater, zip  zip interleaves two vectors into two
//   load of int8, store_low_bytes, store_bytes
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
