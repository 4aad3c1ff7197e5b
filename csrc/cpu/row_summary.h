// All that the search keeps of a row of logits, and how rows become a sentence's candidates.
#pragma once

#include <vector>

#include "cpu/buffer.h"
#include "engine/beam.h"

namespace lenbeam {

// The scalar half of the fused step; kernels/search_step.h is the vector half.
class RowSummary {
 public:
  // Starts a row that keeps its `keep` best tokens, apart from EOS and those in `banned`.
  void reset(int keep, int eos, const std::vector<int>& banned);

  // Looks at `count` logits one by one, and may raise `max` and `threshold`. The kernel calls it
  // for the few blocks that hold EOS or a logit above `threshold`.
  void inspect(const float* logits, int first_token, int count);

  // NaN or infinite if the logits give no distribution.
  float log_sum() const;

  // Appends the kept tokens and EOS, for a hypothesis whose log-probability so far is `sum`.
  void append_candidates(int hypothesis, float sum, float eos_bonus,
                         std::vector<Candidate>& candidates) const;

  // Of exp(logit - max), a lane each. Inspected blocks have the second half to themselves: added to
  // their large terms, thousands of tiny ones would round to nothing.
  alignas(kCacheLine) float sums[2 * kMaxLanes];
  float max;
  float threshold;  // What a logit must pass to be kept. Never above `max`.
  int eos;

 private:
  struct Entry {
    float logit;
    int token;
  };

  float eos_logit_;
  int keep_, size_;
  const std::vector<int>* banned_;
  Entry best_[2 * kMaxBeam];
};

// Replaces `candidates` with the best 2 * beam of one sentence's rows, best first. An `eos_bonus`
// of minus infinity bans EOS. Returns false if some row's logits give no distribution.
bool select_candidates(const RowSummary* rows, const float* sums, int count, int beam,
                       float eos_bonus, std::vector<Candidate>& candidates);

}  // namespace lenbeam
