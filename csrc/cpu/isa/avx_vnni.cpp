// AVX2 with VNNI: Intel from Alder Lake, where it lacks AVX-512.
#ifdef __x86_64__
#include <immintrin.h>

#include "cpu/kernels.h"
#include "cpu/simd/target.h"

LENBEAM_BEGIN_TARGET("avx2,fma,f16c,avxvnni")
namespace lenbeam::avx_vnni {

#include "cpu/simd/avx2.h"

constexpr int kNarrowSums = 0;

LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  return Ints(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(activations), __m256i(weights)));
}

// Twelve sums, two vectors of weights and one broadcast fit the 16 registers.
constexpr int kFloat32Tile[] = {6, 2};
constexpr int kInt8Tile[] = {6, 2, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx_vnni
LENBEAM_END_TARGET
#endif
