// AVX-512 in plain C++, by SIMDe, so that its kernels can be tested on a CPU without it.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// SIMDe 0.7 lacks this one.
inline simde__m512i emulated_cvtepi8_epi32(simde__m128i bytes) {
  int8_t from[16];
  int32_t to[16];
  __builtin_memcpy(from, &bytes, sizeof from);
  for (int lane = 0; lane < 16; ++lane) to[lane] = from[lane];
  return simde_mm512_loadu_si512(to);
}
#undef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32 emulated_cvtepi8_epi32

// And its alias for this one takes the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
