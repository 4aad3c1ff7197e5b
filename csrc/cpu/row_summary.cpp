#include "cpu/row_summary.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace lenbeam {

// The running maximum starts finite, so that a logit of minus infinity never gives inf - inf.
constexpr float kNoLogit = -FLT_MAX;

void RowSummary::reset(int keep, int eos_token, const std::vector<int>& banned) {
  std::fill_n(sums, 2 * kMaxLanes, 0.0f);
  max = threshold = kNoLogit;
  eos = eos_token;
  eos_logit_ = -INFINITY;
  keep_ = keep;
  size_ = 0;
  banned_ = &banned;
}

void RowSummary::inspect(const float* logits, int first_token, int count) {
  const float old_max = max;
  for (int i = 0; i < count; ++i) {
    const float logit = logits[i];
    const int token = first_token + i;
    if (token == eos) eos_logit_ = logit;
    if (!(logit > threshold)) continue;
    max = std::max(max, logit);
    if (token == eos || std::count(banned_->begin(), banned_->end(), token)) continue;
    // Tokens arrive in rising order, so an equal logit goes behind the lower token.
    int place = size_ < keep_ ? size_++ : keep_ - 1;
    for (; place > 0 && best_[place - 1].logit < logit; --place) best_[place] = best_[place - 1];
    best_[place] = {logit, token};
    if (size_ == keep_) threshold = best_[keep_ - 1].logit;
  }
  if (max > old_max) {
    const float rescale = std::exp(old_max - max);
    for (float& sum : sums) sum *= rescale;
  }
}

float RowSummary::log_sum() const {
  return max == kNoLogit ? NAN : std::log(std::accumulate(sums, sums + 2 * kMaxLanes, 0.0f));
}

void RowSummary::append_candidates(int hypothesis, float sum, float eos_bonus,
                                   std::vector<Candidate>& candidates) const {
  const float normaliser = log_sum();
  const auto score = [&](float logit) { return sum + (logit - max - normaliser); };
  const auto append = [&](float total, int token) {
    if (total > -INFINITY) candidates.push_back({total, hypothesis, token});
  };
  for (int i = 0; i < size_; ++i) append(score(best_[i].logit), best_[i].token);
  append(score(eos_logit_) + eos_bonus, eos);
}

bool select_candidates(const RowSummary* rows, const float* sums, int count, int beam,
                       float eos_bonus, std::vector<Candidate>& candidates) {
  candidates.clear();
  for (int row = 0; row < count; ++row) {
    if (!std::isfinite(rows[row].log_sum())) return false;
    rows[row].append_candidates(row, sums[row], eos_bonus, candidates);
  }
  const size_t keep = std::min<size_t>(2 * beam, candidates.size());
  std::partial_sort(candidates.begin(), candidates.begin() + keep, candidates.end(), ranks_before);
  candidates.resize(keep);
  return true;
}

}  // namespace lenbeam
