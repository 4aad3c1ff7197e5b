// AVX-512 with VNNI: Intel from Cascade Lake, AMD from Zen 4.
#ifdef __x86_64__
#include "cpu/kernels.h"
#include "cpu/simd/avx512_intrinsics.h"

LENBEAM_BEGIN_AVX512("avx2,fma,f16c,avx512f,avx512bw,avx512vnni")
namespace lenbeam::avx512_vnni {

#include "cpu/simd/avx512.h"

constexpr int kNarrowSums = 0;

LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(activations), __m512i(weights)));
}

// 24 sums, four vectors of weights and one broadcast fit the 32 registers.
constexpr int kFloat32Tile[] = {6, 4};
constexpr int kInt8Tile[] = {6, 4, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx512_vnni
LENBEAM_END_AVX512
#endif
