// NEON as every 64-bit Arm CPU has it.
#ifdef __aarch64__
#include <arm_neon.h>

#include "cpu/kernels.h"

namespace lenbeam::neon {

#include "cpu/simd/neon.h"

// Weights stay within 127, so two products fit 16 bits.
LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  const int8x16_t a = int8x16_t(activations), w = int8x16_t(weights);
  return vpadalq_s16(sums,
                     vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(w)), vmull_high_s8(a, w)));
}

constexpr int kInt8Tile[] = {5, 4, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::neon
#endif
