// NEON with the int8 matrix product of Armv8.6: Apple silicon from M2, Graviton from 3.
#ifdef __aarch64__
#include <arm_neon.h>

#include "cpu/kernels.h"

namespace lenbeam::neon_i8mm {

#include "cpu/simd/neon.h"

// In assembly, because compilers disagree on how one function may use an Arm extension.
LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  asm(".arch armv8.2-a+dotprod+i8mm\n\tsdot %0.4s, %1.16b, %2.16b"
      : "+w"(sums)
      : "w"(activations), "w"(weights));
  return sums;
}

// Two rows times two outputs, over two words. Each row's two sums are adjacent.
LENBEAM_INLINE Ints dot_pairs(Ints sums, Ints activations, Ints weights) {
  asm(".arch armv8.2-a+dotprod+i8mm\n\tsmmla %0.4s, %1.16b, %2.16b"
      : "+w"(sums)
      : "w"(activations), "w"(weights));
  return sums;
}

// 24 sums, three pairs of rows and a vector of weights fit the 32 registers.
constexpr int kInt8Tile[] = {6, 4, 2};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::neon_i8mm
#endif
