// Draws one of a row's candidates. Its reference is `draw` in lenbeam/backends/sampling.py.
#pragma once

#include <algorithm>
#include <cmath>

#include "search/beam.h"
#include "search/rules.h"

namespace lenbeam {

// `candidates` must not be empty, and is left in any state.
inline Candidate draw(std::vector<Candidate>& candidates, const Rules& rules, float uniform) {
  const auto begin = candidates.begin();
  auto end = candidates.end();
  if (rules.top_k && rules.top_k < end - begin) {
    std::nth_element(begin, begin + rules.top_k, end, ranks_before);
    end = begin + rules.top_k;
  }
  const double best = std::min_element(begin, end, ranks_before)->score;
  const auto weight = [&](const Candidate& each) {
    return double(std::exp(float((each.score - best) / rules.temperature)));
  };
  double total = 0;
  for (auto each = begin; each != end; ++each) total += weight(*each);
  if (rules.top_p < 1) {
    // All that are lighter than this add up to less than 1 - p, so they need no sorting.
    const double lightest = (1 - rules.top_p) * total / (end - begin);
    const double lowest = best + rules.temperature * std::min(std::log(lightest), 0.0);
    end = std::partition(begin, end, [&](const Candidate& each) { return each.score >= lowest; });
    std::sort(begin, end, ranks_before);
    const double wanted = rules.top_p * total;
    auto kept = begin;
    for (total = 0; kept != end && total < wanted; ++kept) total += weight(*kept);
    end = kept;
  }
  // A whole row is already in the order of its tokens, but for the few marked ones.
  const auto by_token = [](const Candidate& a, const Candidate& b) { return a.token < b.token; };
  const auto rest = std::is_sorted_until(begin, end, by_token);
  std::sort(rest, end, by_token);
  std::inplace_merge(begin, rest, end, by_token);
  double left = uniform * total;
  for (auto each = begin; each != end; ++each)
    if ((left -= weight(*each)) < 0) return *each;
  return *std::min_element(begin, end, ranks_before);
}

}  // namespace lenbeam
