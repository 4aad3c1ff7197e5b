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

LENBEAM_INLINE int append_chosen(void* to, Ints values, Ints mask) {
  return append_lane_by_lane(to, values, mask);
}

LENBEAM_INLINE Floats load(const int8_t* from) {
  const int8x8_t bytes = vreinterpret_s8_s32(vdup_n_s32(load_as<int32_t>(from)));
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(bytes))));
}

LENBEAM_INLINE void store_low_bytes(int8_t* to, Ints vector) {
  const int16x4_t shorts = vmovn_s32(vector);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
  __builtin_memcpy(to, &bytes, kLanes);
}

// Arm multiplies signed bytes by signed bytes.
constexpr int kLowestActivation = -128;
constexpr int kNarrowSums = 0;

LENBEAM_INLINE void store_bytes(uint8_t* to, const Ints (&values)[4]) {
  const int16x8_t low = vcombine_s16(vqmovn_s32(values[0]), vqmovn_s32(values[1]));
  const int16x8_t high = vcombine_s16(vqmovn_s32(values[2]), vqmovn_s32(values[3]));
  vst1q_s8(reinterpret_cast<int8_t*>(to), vcombine_s8(vqmovn_s16(low), vqmovn_s16(high)));
}

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
  asm volatile("" : "+w"(vector));
}

constexpr int kFloat32Tile[] = {5, 4};
