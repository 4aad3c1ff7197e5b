// AVX-512 in plain C++, by SIMDe, so that its kernels can be tested on a CPU without it.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

// SIMDe 0.7 lacks the next three.
#undef _MM_FROUND_TO_NEAREST_INT
#define _MM_FROUND_TO_NEAREST_INT 0

inline simde__m512 emulated_cvtph_ps(simde__m256i halves) {
  _Float16 from[16];
  __builtin_memcpy(from, &halves, sizeof from);
  simde__m512 floats;
  for (int lane = 0; lane < 16; ++lane) floats[lane] = from[lane];
  return floats;
}
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps emulated_cvtph_ps

inline simde__m256i emulated_cvtps_ph(simde__m512 floats, int) {
  _Float16 to[16];
  for (int lane = 0; lane < 16; ++lane) to[lane] = floats[lane];
  simde__m256i halves;
  __builtin_memcpy(&halves, to, sizeof to);
  return halves;
}
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph emulated_cvtps_ph

// And its alias for this one takes the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
