// Compiles the functions between the two macros for an instruction set, and no others.
#pragma once

#define LENBEAM_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define LENBEAM_BEGIN_TARGET(features) \
  LENBEAM_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define LENBEAM_END_TARGET LENBEAM_PRAGMA(clang attribute pop)
#else
#define LENBEAM_BEGIN_TARGET(features) \
  LENBEAM_PRAGMA(GCC push_options) LENBEAM_PRAGMA(GCC target(features))
#define LENBEAM_END_TARGET LENBEAM_PRAGMA(GCC pop_options)
#endif
