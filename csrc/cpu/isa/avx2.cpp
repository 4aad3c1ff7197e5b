// AVX2 with FMA and F16C: Intel from Haswell, AMD from Zen.
#ifdef __x86_64__
#include <immintrin.h>

#include "cpu/kernels.h"
#include "cpu/simd/target.h"

LENBEAM_BEGIN_TARGET("avx2,fma,f16c")
namespace lenbeam::avx2 {

constexpr int kLanes = 8;
constexpr int kRegisters = 16;
#include "cpu/simd/vectors.h"

LENBEAM_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
LENBEAM_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
LENBEAM_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }

LENBEAM_INLINE bool any_greater(Floats a, Floats b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ));
}

LENBEAM_INLINE void zip(Floats a, Floats b, Floats& low, Floats& high) {
  const __m256 first = _mm256_unpacklo_ps(a, b), second = _mm256_unpackhi_ps(a, b);
  low = _mm256_insertf128_ps(first, _mm256_castps256_ps128(second), 1);
  high = _mm256_permute2f128_ps(first, second, 0x31);
}

LENBEAM_INLINE Floats load(const Half* from) { return _mm256_cvtph_ps(load_as<__m128i>(from)); }

LENBEAM_INLINE void store(Half* to, Floats vector) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
}

constexpr int kLowestActivation = 0;

LENBEAM_INLINE void store_bytes(uint8_t* to, const Ints (&values)[4]) {
  // Packing works within each half of a vector, so the words are put back in order afterwards.
  const __m256i bytes =
      _mm256_packus_epi16(_mm256_packs_epi32(__m256i(values[0]), __m256i(values[1])),
                          _mm256_packs_epi32(__m256i(values[2]), __m256i(values[3])));
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(bytes, order));
}

// vpmaddubsw gives 16-bit sums, and widening them costs a second multiplication. Packing bounds the
// weights so that several such sums can be added first, exactly, and share one widening.
constexpr int kNarrowSums = 4;

LENBEAM_INLINE Ints dot(Ints narrow, Ints activations, Ints weights) {
  typedef int16_t Shorts __attribute__((vector_size(32)));
  return Ints(Shorts(narrow) +
              Shorts(_mm256_maddubs_epi16(__m256i(activations), __m256i(weights))));
}

LENBEAM_INLINE Ints widen(Ints narrow) {
  return Ints(_mm256_madd_epi16(__m256i(narrow), _mm256_set1_epi16(1)));
}

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
  asm volatile("" : "+x"(vector));
}

// Twelve sums in float32; in int8, six narrow and six wide ones. The rest of the 16 registers hold
// operands.
constexpr int kFloat32Tile[] = {6, 2};
constexpr int kInt8Tile[] = {3, 2};
#include "cpu/kernels/table.h"

}  // namespace lenbeam::avx2
LENBEAM_END_TARGET
#endif
