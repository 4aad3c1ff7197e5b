// What the Arm instruction sets share: all of the SIMD layer but the int8 products.

constexpr int kLanes = 4;
constexpr int kRegisters = 32;
#include "cpu/simd/vectors.h"

LENBEAM_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
LENBEAM_INLINE Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
LENBEAM_INLINE Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
LENBEAM_INLINE bool any_greater(Floats a, Floats b) { return vmaxvq_u32(vcgtq_f32(a, b)); }

LENBEAM_INLINE void zip(Floats a, Floats b, Floats& low, Floats& high) {
  low = vzip1q_f32(a, b);
  high = vzip2q_f32(a, b);
}

LENBEAM_INLINE Floats load(const Half* from) { return vcvt_f32_f16(load_as<float16x4_t>(from)); }

LENBEAM_INLINE void store(Half* to, Floats vector) {
  const float16x4_t halves = vcvt_f16_f32(vector);
  __builtin_memcpy(to, &halves, sizeof halves);
}

// Arm multiplies signed bytes by signed bytes.
constexpr int kLowestActivation = -128;
constexpr int kNarrowSums = 0;

LENBEAM_INLINE void store_bytes(uint8_t* to, const Ints (&values)[4]) {
  const int16x8_t low = vcombine_s16(vmovn_s32(values[0]), vmovn_s32(values[1]));
  const int16x8_t high = vcombine_s16(vmovn_s32(values[2]), vmovn_s32(values[3]));
  vst1q_s8(reinterpret_cast<int8_t*>(to), vcombine_s8(vmovn_s16(low), vmovn_s16(high)));
}

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
  asm volatile("" : "+w"(vector));
}

constexpr int kFloat32Tile[] = {5, 4};
