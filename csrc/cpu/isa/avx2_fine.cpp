// AVX2 for models that the coarse weights of avx2.cpp would harm. It is slower.
#ifdef __x86_64__
#include <immintrin.h>

#include "cpu/kernels.h"
#include "cpu/simd/target.h"

LENBEAM_BEGIN_TARGET("avx2,fma,f16c")
namespace lenbeam::avx2_fine {

#include "cpu/simd/avx2.h"
#include "cpu/simd/avx2_narrow.h"

// Each 16-bit sum is widened at once, so packing bounds only pairs of weights.
constexpr int kNarrowSums = 1;

constexpr int kFloat32Tile[] = {6, 2};
constexpr int kInt8Tile[] = {3, 2, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx2_fine
LENBEAM_END_TARGET
#endif
