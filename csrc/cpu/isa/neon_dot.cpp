// NEON with the dot product of Armv8.2: Apple silicon, Graviton from 2, Raspberry Pi 5.
#ifdef __aarch64__
#include <arm_neon.h>

#include "cpu/kernels.h"

namespace lenbeam::neon_dot {

#include "cpu/simd/neon.h"

// In assembly, because compilers disagree on how one function may use an Arm extension.
LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
      : "+w"(sums)
      : "w"(activations), "w"(weights));
  return sums;
}

constexpr int kInt8Tile[] = {5, 4, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::neon_dot
#endif
