// The intrinsics of AVX-512, or for tests their emulation, which needs no target.
#pragma once

#include "cpu/simd/target.h"

#ifdef LENBEAM_EMULATE_AVX512
#include "emulated_avx512.h"
#define LENBEAM_BEGIN_AVX512(features)
#define LENBEAM_END_AVX512
#else
#ifndef __clang__
// GCC 12 warns about the undefined vectors inside its own intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#define LENBEAM_BEGIN_AVX512 LENBEAM_BEGIN_TARGET
#define LENBEAM_END_AVX512 LENBEAM_END_TARGET
#endif
