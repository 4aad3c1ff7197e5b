// AVX-512 with VNNI: Intel from Cascade Lake, AMD from Zen 4.
#ifdef __x86_64__
#include "cpu/kernels.h"
#include "cpu/simd/target.h"

#ifdef LENBEAM_EMULATE_AVX512
#include "emulated_avx512.h"
#else
#ifndef __clang__
// GCC 12 warns about the undefined vectors inside its own intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
LENBEAM_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512vnni")
#endif
namespace lenbeam::avx512_vnni {

constexpr int kLanes = 16;
constexpr int kRegisters = 32;
#include "cpu/simd/vectors.h"

LENBEAM_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
LENBEAM_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
LENBEAM_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
LENBEAM_INLINE bool any_greater(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }

LENBEAM_INLINE void zip(Floats a, Floats b, Floats& low, Floats& high) {
  const Ints order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  low = _mm512_permutex2var_ps(a, __m512i(order), b);
  high = _mm512_permutex2var_ps(a, __m512i(order + 8), b);
}

LENBEAM_INLINE Floats load(const Half* from) { return _mm512_cvtph_ps(load_as<__m256i>(from)); }

LENBEAM_INLINE void store(Half* to, Floats vector) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
}

constexpr int kLowestActivation = 0;
constexpr int kNarrowSums = 0;

LENBEAM_INLINE void store_bytes(uint8_t* to, const Ints (&values)[4]) {
  // Packing works within each quarter of a vector, so the words are put back in order afterwards.
  const __m512i bytes =
      _mm512_packus_epi16(_mm512_packs_epi32(__m512i(values[0]), __m512i(values[1])),
                          _mm512_packs_epi32(__m512i(values[2]), __m512i(values[3])));
  const Ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  _mm512_storeu_si512(to, _mm512_permutexvar_epi32(__m512i(order), bytes));
}

LENBEAM_INLINE Ints dot(Ints sums, Ints activations, Ints weights) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(activations), __m512i(weights)));
}

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
#ifdef LENBEAM_EMULATE_AVX512
  asm volatile("" : "+m"(vector));
#else
  asm volatile("" : "+v"(vector));
#endif
}

// 24 sums, four vectors of weights and one broadcast fit the 32 registers.
constexpr int kFloat32Tile[] = {6, 4};
constexpr int kInt8Tile[] = {6, 4, 1};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx512_vnni
#ifndef LENBEAM_EMULATE_AVX512
LENBEAM_END_TARGET
#endif
#endif
