#include "cpu/kernels.h"

#include <stdexcept>

namespace lenbeam {

// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx2_fine { extern const Kernels kKernels; }
namespace avx_vnni { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace avx512_vnni { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
namespace neon_dot { extern const Kernels kKernels; }
namespace neon_i8mm { extern const Kernels kKernels; }
// clang-format on

namespace {

std::vector<InstructionSet> find_instruction_sets() {
  [[maybe_unused]] CpuFeatures cpu = cpu_features();
#ifdef LENBEAM_EMULATE_AVX512
  cpu.avx512 = cpu.avx512_vnni = true;
#endif
  return {
#if defined(__x86_64__)
      {"avx512-vnni", cpu.avx512_vnni, avx512_vnni::kKernels},
      {"avx512", cpu.avx512, avx512::kKernels},
      {"avx-vnni", cpu.avx_vnni, avx_vnni::kKernels},
      {"avx2", cpu.avx2, avx2::kKernels},
      {"avx2-fine", cpu.avx2, avx2_fine::kKernels},
#elif defined(__aarch64__)
      {"neon-i8mm", cpu.i8mm, neon_i8mm::kKernels},
      {"neon-dot", cpu.dot_product, neon_dot::kKernels},
      {"neon", true, neon::kKernels},
#endif
      {"portable", true, portable::kKernels},
  };
}

}  // namespace

const std::vector<InstructionSet>& instruction_sets() {
  static const std::vector<InstructionSet> sets = find_instruction_sets();
  return sets;
}

const Kernels& kernels_for(const std::string& name) {
  for (const InstructionSet& set : instruction_sets())
    if (set.name == name && set.supported) return set.kernels;
  throw std::invalid_argument("this CPU cannot run the instruction set " + name);
}

}  // namespace lenbeam
