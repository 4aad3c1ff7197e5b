// AVX2 with FMA and F16C: Intel from Haswell, AMD from Zen.
#ifdef __x86_64__
#include <immintrin.h>

#include "cpu/kernels.h"
#include "cpu/simd/target.h"

LENBEAM_BEGIN_TARGET("avx2,fma,f16c")
namespace lenbeam::avx2 {

#include "cpu/simd/avx2.h"
#include "cpu/simd/avx2_narrow.h"

// Packing bounds the weights so that several 16-bit sums can be added first, exactly, and share one
// widening.
constexpr int kNarrowSums = 4;

// Twelve sums in float32; in int8, six narrow and six wide ones. The rest of the 16 registers hold
// operands.
constexpr int kFloat32Tile[] = {6, 2};
constexpr int kInt8Tile[] = {3, 2, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx2
LENBEAM_END_TARGET
#endif
