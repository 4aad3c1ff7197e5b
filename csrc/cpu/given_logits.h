// The fused search step on logits that some other model computed.
#pragma once

#include "cpu/kernels.h"

namespace lenbeam {

// `logits` is [sentence][live][vocabulary], `sums` is [sentence][live], and `eos_bonus` is
// [sentence].
struct GivenLogits {
  const float* logits;
  const float* sums;
  const float* eos_bonus;
  int sentences, live, vocabulary;
};

// Each sentence's best 2 * beam candidates, best first. Where there are fewer, the rest have a
// score of minus infinity. Throws std::domain_error if a row's logits give no distribution.
std::vector<Candidate> search_step(const Kernels& kernels, const GivenLogits& given, int beam,
                                   int eos, const std::vector<int>& banned);

}  // namespace lenbeam
