// The fallback for any CPU: the SIMD layer with no intrinsics.
#include "cpu/kernels.h"

namespace lenbeam::portable {

constexpr int kLanes = 4;
constexpr int kRegisters = 16;
#include "cpu/simd/vectors.h"

LENBEAM_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
LENBEAM_INLINE Floats select(Ints mask, Floats yes, Floats no) {
  return Floats((mask & Ints(yes)) | (~mask & Ints(no)));
}
LENBEAM_INLINE Floats max(Floats a, Floats b) { return select(a > b, a, b); }
LENBEAM_INLINE Floats min(Floats a, Floats b) { return select(a < b, a, b); }

LENBEAM_INLINE bool any_greater(Floats a, Floats b) {
  const Ints mask = a > b;
  return mask[0] | mask[1] | mask[2] | mask[3];
}

LENBEAM_INLINE void zip(Floats a, Floats b, Floats& low, Floats& high) {
  low = Floats{a[0], b[0], a[1], b[1]};
  high = Floats{a[2], b[2], a[3], b[3]};
}

LENBEAM_INLINE int append_chosen(void* to, Ints values, Ints mask) {
  return append_lane_by_lane(to, values, mask);
}

LENBEAM_INLINE Floats load(const int8_t* from) {
  return to_floats(Ints{from[0], from[1], from[2], from[3]});
}

LENBEAM_INLINE void store_low_bytes(int8_t* to, Ints vector) {
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = vector[lane];
}

constexpr int kLowestActivation = 0;
constexpr int kNarrowSums = 0;

LENBEAM_INLINE void store_bytes(uint8_t* to, const Ints (&values)[4]) {
  for (int i = 0; i < 4 * kLanes; ++i)
    to[i] = std::clamp(int(values[i / kLanes][i % kLanes]), 0, 255);
}

// A byte's product fits 16 bits, and 16-bit multiplication is what every vector unit has.
LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  typedef int16_t Shorts __attribute__((vector_size(4 * kLanes)));
  typedef uint16_t Pairs __attribute__((vector_size(4 * kLanes)));
  const Ints even = Ints(Shorts(Pairs(activations) & 0xff) * (Shorts(Pairs(weights) << 8) >> 8));
  const Ints odd = Ints(Shorts(Pairs(activations) >> 8) * (Shorts(weights) >> 8));
  return sums + (Ints(Bits(even) << 16) >> 16) + (even >> 16) + (Ints(Bits(odd) << 16) >> 16) +
         (odd >> 16);
}

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
#if defined(__x86_64__)
  asm volatile("" : "+x"(vector));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(vector));
#else
  asm volatile("" : "+m"(vector));
#endif
}

constexpr int kFloat32Tile[] = {4, 2};
constexpr int kInt8Tile[] = {2, 2, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::portable
