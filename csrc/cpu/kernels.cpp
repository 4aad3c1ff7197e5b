#include "cpu/kernels.h"

#include <stdexcept>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace lenbeam {

// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx_vnni { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace avx512_vnni { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
namespace neon_dot { extern const Kernels kKernels; }
namespace neon_i8mm { extern const Kernels kKernels; }
// clang-format on

namespace {

#if defined(__x86_64__)
// __builtin_cpu_supports also checks that the operating system saves the wide registers.
bool has_avx2() {
  unsigned eax, ebx, ecx, edx;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

bool has_avx_vnni() {
  unsigned eax, ebx, ecx, edx;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

#ifdef LENBEAM_EMULATE_AVX512
bool has_avx512() { return true; }
bool has_avx512_vnni() { return true; }
#else
bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
}

bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }
#endif
#elif defined(__aarch64__)
bool has_dot_product() {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}

bool has_i8mm() {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  return true;
#elif defined(HWCAP2_I8MM)
  return has_dot_product() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM);
#else
  return false;
#endif
}
#endif

}  // namespace

const std::vector<InstructionSet>& instruction_sets() {
  static const std::vector<InstructionSet> sets = {
#if defined(__x86_64__)
      {"avx512-vnni", has_avx512_vnni(), avx512_vnni::kKernels},
      {"avx512", has_avx512(), avx512::kKernels},
      {"avx-vnni", has_avx_vnni(), avx_vnni::kKernels},
      {"avx2", has_avx2(), avx2::kKernels},
#elif defined(__aarch64__)
      {"neon-i8mm", has_i8mm(), neon_i8mm::kKernels},
      {"neon-dot", has_dot_product(), neon_dot::kKernels},
      {"neon", true, neon::kKernels},
#endif
      {"portable", true, portable::kKernels},
  };
  return sets;
}

const Kernels& kernels_for(const std::string& name) {
  for (const InstructionSet& set : instruction_sets())
    if (set.name == name && set.supported) return set.kernels;
  throw std::invalid_argument("this CPU cannot run the instruction set " + name);
}

}  // namespace lenbeam
