// What the two 512-bit instruction sets share: all of the SIMD layer but the int8 products.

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

LENBEAM_INLINE int append_chosen(void* to, Ints values, Ints mask) {
  const auto chosen = _mm512_test_epi32_mask(__m512i(mask), __m512i(mask));
  _mm512_storeu_si512(to, _mm512_maskz_compress_epi32(chosen, __m512i(values)));
  return __builtin_popcount(chosen);
}

LENBEAM_INLINE Floats load(const int8_t* from) {
  return to_floats(Ints(_mm512_cvtepi8_epi32(load_as<__m128i>(from))));
}

LENBEAM_INLINE void store_low_bytes(int8_t* to, Ints vector) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtsepi32_epi8(__m512i(vector)));
}

constexpr int kLowestActivation = 0;

LENBEAM_INLINE void store_bytes(uint8_t* to, const Ints (&values)[4]) {
  // Packing works within each quarter of a vector, so the words are put back in order afterwards.
  const __m512i bytes =
      _mm512_packus_epi16(_mm512_packs_epi32(__m512i(values[0]), __m512i(values[1])),
                          _mm512_packs_epi32(__m512i(values[2]), __m512i(values[3])));
  const Ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  _mm512_storeu_si512(to, _mm512_permutexvar_epi32(__m512i(order), bytes));
}

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
#ifdef LENBEAM_EMULATE_AVX512
  asm volatile("" : "+m"(vector));
#else
  asm volatile("" : "+v"(vector));
#endif
}
