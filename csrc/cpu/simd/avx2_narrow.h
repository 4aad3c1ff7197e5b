// AVX2's int8 products. vpmaddubsw gives 16-bit sums, and widening them is a second multiplication.

LENBEAM_INLINE Ints dot(Ints narrow, Ints activations, Ints weights) {
  typedef int16_t Shorts __attribute__((vector_size(32)));
  return Ints(Shorts(narrow) +
              Shorts(_mm256_maddubs_epi16(__m256i(activations), __m256i(weights))));
}

LENBEAM_INLINE Ints widen(Ints narrow) {
  return Ints(_mm256_madd_epi16(__m256i(narrow), _mm256_set1_epi16(1)));
}
