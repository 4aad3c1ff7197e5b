// AVX-512 without VNNI: Intel's Skylake servers. The int8 products are those of avx2.cpp.
#ifdef __x86_64__
#include "cpu/kernels.h"
#include "cpu/simd/avx512_intrinsics.h"

LENBEAM_BEGIN_AVX512("avx2,fma,f16c,avx512f,avx512bw")
namespace lenbeam::avx512 {

#include "cpu/simd/avx512.h"

constexpr int kNarrowSums = 4;

LENBEAM_INLINE Ints dot(Ints narrow, Ints activations, Ints weights) {
  return Ints(_mm512_add_epi16(__m512i(narrow),
                               _mm512_maddubs_epi16(__m512i(activations), __m512i(weights))));
}

LENBEAM_INLINE Ints widen(Ints narrow) {
  return Ints(_mm512_madd_epi16(__m512i(narrow), _mm512_set1_epi16(1)));
}

// 24 sums in float32; in int8, twelve narrow and twelve wide ones. A panel of 512 inputs then fits
// the first-level cache, and a beam of 4 fits one tile.
constexpr int kFloat32Tile[] = {12, 2};
constexpr int kInt8Tile[] = {6, 2, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx512
LENBEAM_END_AVX512
#endif
