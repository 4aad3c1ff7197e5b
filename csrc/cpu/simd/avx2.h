// What the two 256-bit instruction sets share: all of the SIMD layer but the int8 products.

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

// For each mask of eight bits, the places of those that are set, a byte each.
struct ChosenLanes {
  uint8_t places[256][kLanes] = {};

  constexpr ChosenLanes() {
    for (int mask = 0; mask < 256; ++mask)
      for (int lane = 0, count = 0; lane < kLanes; ++lane)
        if (mask >> lane & 1) places[mask][count++] = lane;
  }
};
constexpr ChosenLanes kChosenLanes;

LENBEAM_INLINE int append_chosen(void* to, Ints values, Ints mask) {
  const int chosen = _mm256_movemask_ps(Floats(mask));
  const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(kChosenLanes.places[chosen]));
  _mm256_storeu_si256(static_cast<__m256i*>(to),
                      _mm256_permutevar8x32_epi32(__m256i(values), order));
  return __builtin_popcount(chosen);
}

LENBEAM_INLINE Floats load(const int8_t* from) {
  return to_floats(Ints(_mm256_cvtepi8_epi32(_mm_loadu_si64(from))));
}

LENBEAM_INLINE void store_low_bytes(int8_t* to, Ints vector) {
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(vector)),
                                         _mm256_extracti128_si256(__m256i(vector), 1));
  _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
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

template <class Vector>
LENBEAM_INLINE void pin(Vector& vector) {
  asm volatile("" : "+x"(vector));
}
