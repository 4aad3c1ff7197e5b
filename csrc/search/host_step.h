// A search's step on a CPU, where each row's logits pass through a RowSummary.
// csrc/cuda/search_step.cu is its counterpart on a GPU.
#pragma once

#include "search/bookkeeper.h"
#include "search/row_summary.h"
#include "search/sampling.h"

namespace lenbeam {

// Readies the summary for a live hypothesis's logits. `history` is scratch.
inline void prepare_row(const Bookkeeper& search, int hypothesis, const std::vector<int>& banned,
                        const Timestamps& timestamps, RowSummary& summary,
                        std::vector<int>& history) {
  if (const int forced = search.forced_token(); forced != kNoToken)
    return summary.reset_for(forced, banned);
  const Rules& rules = search.rules;
  int keep = search.choices();
  if (rules.samples)
    keep = rules.top_k && rules.top_k <= RowSummary::kMostKept ? rules.top_k : RowSummary::kKeepAll;
  summary.reset(keep, search.eos, banned,
                {rules.repetition_penalty, bool(rules.on_logits), bool(rules.renormalize)});
  if (search.bans_eos()) summary.mark(search.eos, Mark::kBanned);
  if (!search.reads_history() && !timestamps.first) return;
  history.assign(search.beam.length + 1, rules.start);
  for (int step = search.beam.length - 1; step >= 0; --step) {
    const Link link = search.links[step * search.beam.size + hypothesis];
    history[step + 1] = link.token;
    hypothesis = link.parent;
  }
  const auto token_at = [&](int position) { return history[position]; };
  search.each_banned(token_at, 0, 1, [&](int token) { summary.mark(token, Mark::kBanned); });
  search.each_penalized(token_at, 0, 1, [&](int token) { summary.mark(token, Mark::kPenalized); });
  if (!timestamps.first) return;
  const int written = search.beam.length - rules.prefix_size;
  summary.ban_timestamps(timestamp_bans(timestamps, &history.back() + 1 - written, written));
}

// A summary offers its penalised tokens on top of its best. Of one row's candidates, from `first`
// on, this leaves EOS and the best choices.
inline void keep_choices(const Bookkeeper& search, size_t first,
                         std::vector<Candidate>& candidates) {
  std::sort(candidates.begin() + first, candidates.end(), ranks_before);
  size_t kept = first;
  int room = search.choices();
  for (size_t i = first; i < candidates.size(); ++i)
    if (candidates[i].token == search.eos || room-- > 0) candidates[kept++] = candidates[i];
  candidates.resize(kept);
}

// Leaves the step's candidates, best first. False if some row's logits give no distribution.
inline bool take_step(const Bookkeeper& search, RowSummary* rows,
                      std::vector<Candidate>& candidates) {
  const Rules& rules = search.rules;
  const Beam& beam = search.beam;
  const int forced = search.forced_token();
  if (forced == kNoToken && !rules.has_budget && !rules.samples) {
    if (!select_candidates(rows, beam.sums, beam.live, beam.size, search.eos_bonus(), candidates))
      return false;
  } else {
    candidates.clear();
    for (int i = 0; i < beam.live; ++i)
      if (!rows[i].finish()) return false;
    if (forced != kNoToken) {
      for (int i = 0; i < beam.live; ++i) {
        const float cost = rules.scores_prefix ? rows[i].log_probability(forced) : 0;
        candidates.push_back({beam.sums[i] + cost, i, forced});
      }
    } else if (rules.has_budget) {
      for (int i = 0; i < beam.live; ++i) {
        const size_t first = candidates.size();
        rows[i].append_candidates(i, beam.sums[i], search.eos_bonus(), candidates);
        if (rules.repetition_penalty != 1) keep_choices(search, first, candidates);
      }
      size_t kept = 0;
      for (Candidate each : candidates)
        if (search.charge(each)) candidates[kept++] = each;
      candidates.resize(kept);
      std::sort(candidates.begin(), candidates.end(), ranks_before);
    } else if (rows->append_candidates(0, 0, search.eos_bonus(), candidates); !candidates.empty()) {
      candidates = {draw(candidates, rules, search.uniforms[beam.length])};
      candidates[0].score += beam.sums[0];
    }
  }
  candidates.resize(search.advance(candidates.data(), candidates.size()));
  return true;
}

}  // namespace lenbeam
