#include "search/search.h"

#include <cmath>

#include "search/sampling.h"

namespace lenbeam {

constexpr int kNoToken = -1;
constexpr float kSpoiltScore = -1e10f;

Search::Search(const SearchRequest& request, int eos, float predicted_length)
    : request(request), beam{request.beam, int(request.tables.scale.size())}, eos_(eos) {
  const float length = request.target_length ? request.target_length : predicted_length;
  length_term_ = request.tables.length_weight * std::log(std::max(length, 1.0f));
  beam.narrows = request.stopping.narrows;
  beam.length = std::min<int>(request.prefix.tokens.size(), beam.cap - 1);
  links_.resize(beam.length * beam.size);
  for (int step = 0; step < beam.length; ++step) {
    links_[step * beam.size] = {0, request.prefix.tokens[step]};
    if (!request.budget.widths.empty()) count_characters(&links_[step * beam.size]);
  }
}

Link Search::last_link(int hypothesis) const {
  return beam.length ? links_[(beam.length - 1) * beam.size + hypothesis] : Link{-1, request.start};
}

int Search::forced_token() const {
  if (request.stopping.forced_eos && beam.length + 1 == beam.cap) return eos_;
  return size_t(beam.length) < request.prefix.tokens.size() ? request.prefix.tokens[beam.length]
                                                            : kNoToken;
}

void Search::prepare(int hypothesis, RowSummary& summary) {
  if (const int forced = forced_token(); forced != kNoToken)
    return summary.reset_for(forced, request.bans.tokens);
  // The best B that are not marked, and the marked ones, are all that a row can add to the beam.
  int keep = request.budget.widths.empty() ? beam.size : std::max(beam.size, kBudgetChoices);
  if (const Draws& draws = request.draws; !draws.uniforms.empty())
    keep = draws.top_k && draws.top_k <= RowSummary::kMostKept ? draws.top_k : RowSummary::kKeepAll;
  const Bans& bans = request.bans;
  summary.reset(keep, eos_, bans.tokens,
                {bans.repetition_penalty, bans.on_logits, bans.renormalize});
  if (request.tables.eos_bonus[beam.length] == -INFINITY) summary.mark(eos_, Mark::kBanned);
  if (bans.no_repeat_ngram || bans.repetition_penalty != 1 || !bans.sequences.empty())
    mark_repeats(hypothesis, summary);
}

void Search::mark_repeats(int hypothesis, RowSummary& summary) {
  const Bans& bans = request.bans;
  history_.assign(beam.length + bans.sees_start, request.start);
  for (int step = beam.length - 1; step >= 0; --step) {
    const Link link = links_[step * beam.size + hypothesis];
    history_[step + bans.sees_start] = link.token;
    hypothesis = link.parent;
  }
  // Bans the last of `size` tokens if the others would make it complete them.
  const auto ban = [&](const int* tokens, size_t size) {
    if (size - 1 <= history_.size() &&
        std::equal(tokens, tokens + size - 1, history_.end() - (size - 1)))
      summary.mark(tokens[size - 1], Mark::kBanned);
  };
  for (const std::vector<int>& tokens : bans.sequences) ban(tokens.data(), tokens.size());
  const size_t size = bans.no_repeat_ngram;
  for (size_t first = 0; size && first + size <= history_.size(); ++first)
    ban(&history_[first], size);
  if (bans.repetition_penalty != 1)
    for (int token : history_) summary.mark(token, Mark::kPenalized);
}

bool Search::find_candidates(RowSummary* summaries) {
  const int forced = forced_token();
  if (forced == kNoToken) {
    const float eos_bonus = request.tables.eos_bonus[beam.length] - length_term_;
    if (!request.budget.widths.empty()) return find_within_budget(summaries, eos_bonus);
    if (!request.draws.uniforms.empty()) return find_by_drawing(*summaries, eos_bonus);
    return select_candidates(summaries, beam.sums, beam.live, beam.size, eos_bonus, candidates);
  }
  candidates.clear();
  for (int i = 0; i < beam.live; ++i) {
    if (!summaries[i].finish()) return false;
    const float cost = request.prefix.scored ? summaries[i].log_probability(forced) : 0;
    candidates.push_back({beam.sums[i] + cost, i, forced});
  }
  return true;
}

bool Search::find_by_drawing(RowSummary& summary, float eos_bonus) {
  candidates.clear();
  if (!summary.finish()) return false;
  summary.append_candidates(0, 0, eos_bonus, candidates);
  if (candidates.empty()) return true;
  candidates = {draw(candidates, request.draws, beam.length)};
  candidates[0].score += beam.sums[0];
  return true;
}

bool Search::find_within_budget(RowSummary* summaries, float eos_bonus) {
  const Budget& budget = request.budget;
  candidates.clear();
  for (int i = 0; i < beam.live; ++i) {
    if (!summaries[i].finish()) return false;
    summaries[i].append_candidates(i, beam.sums[i], eos_bonus, candidates);
  }
  const auto breaks_budget = [&](const Candidate& each) {
    const int total = characters_[each.hypothesis] + budget.widths[each.token];
    return total > budget.most || (each.token == eos_ && total < budget.least);
  };
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), breaks_budget),
                   candidates.end());
  for (Candidate& each : candidates) each.score -= budget.cost * budget.widths[each.token];
  std::sort(candidates.begin(), candidates.end(), ranks_before);
  size_t kept = 0;
  for (const Candidate each : candidates) {
    if (kept == size_t(2 * beam.size) || each.score < candidates[0].score - budget.margin) break;
    const auto is_twin = [&](const Candidate& better) {
      return better.token == each.token &&
             characters_[better.hypothesis] == characters_[each.hypothesis];
    };
    if (std::none_of(&candidates[0], &candidates[0] + kept, is_twin)) candidates[kept++] = each;
  }
  candidates.resize(kept);
  return true;
}

bool Search::end_alike(int one, int other, int tokens) const {
  for (int step = beam.length - 1; step >= std::max(beam.length - tokens, 0); --step) {
    const Link a = links_[step * beam.size + one], b = links_[step * beam.size + other];
    if (a.token != b.token) return false;
    one = a.parent;
    other = b.parent;
  }
  return true;
}

void Search::prune(int eos) {
  const Candidate* const first = candidates.data();
  float best = -INFINITY;
  size_t kept = 0;
  for (size_t rank = 0; rank < candidates.size(); ++rank) {
    const Candidate each = candidates[rank];
    if (each.token != eos) best = std::max(best, each.score);
    const auto is_twin = [&](const Candidate& better) {
      return better.token == each.token &&
             end_alike(better.hypothesis, each.hypothesis, request.shortcuts.merge - 1);
    };
    if (each.score < best - request.shortcuts.margin) break;
    if (each.token == eos ? rank < size_t(beam.size)
                          : !request.shortcuts.merge || std::none_of(first, first + kept, is_twin))
      candidates[kept++] = each;
  }
  candidates.resize(kept);
}

void Search::drop_hopeless() {
  const int next = beam.length;
  const float bonus = request.tables.eos_bonus[next] - length_term_;
  for (int i = 0; i < beam.finished_count; ++i)
    while (beam.live && (beam.sums[beam.live - 1] + bonus) * request.tables.scale[next] +
                                request.tables.offset[next] <=
                            beam.finished[i].score)
      --beam.live;
}

void Search::count_characters(const Link* links) {
  std::vector<int> counts(beam.live);
  for (int i = 0; i < beam.live; ++i)
    counts[i] = characters_[links[i].parent] + request.budget.widths[links[i].token];
  characters_ = std::move(counts);
}

bool Search::advance(RowSummary* summaries) {
  const int step = beam.length;
  if (!find_candidates(summaries)) return false;
  links_.resize((step + 1) * beam.size);
  Link* links = &links_[step * beam.size];
  const int eos = size_t(step) < request.prefix.tokens.size() ? kNoToken : eos_;
  if (request.shortcuts.margin) prune(eos);
  if (request.stopping.rule == Stop::kOwn)
    beam.advance(candidates.data(), candidates.size(), eos, request.tables.scale[step],
                 request.tables.offset[step], links);
  else
    extend_by_rule(eos, links);
  if (request.shortcuts.margin && beam.live) drop_hopeless();
  if (!request.budget.widths.empty()) count_characters(links);
  return true;
}

void Search::extend_by_rule(int eos, Link* links) {
  const float scale = request.tables.scale[beam.length],
              offset = request.tables.offset[beam.length];
  const bool last = beam.length + 1 == beam.cap;
  const bool demotes =
      request.prefix.demotes_eos && size_t(beam.length) == request.prefix.tokens.size();
  for (size_t rank = 0; rank < candidates.size(); ++rank) {
    Candidate& candidate = candidates[rank];
    if (candidate.token != eos) continue;
    if (rank == 0) best_ended_ = true;
    if (rank > 0 && demotes) candidate = {kSpoiltScore, candidate.hypothesis, 0};
  }
  if (last) candidates.resize(std::min<size_t>(beam.size, candidates.size()));
  beam.extend(candidates.data(), candidates.size(), eos, scale, offset, links);
  if (last) return beam.finish_live(scale, offset);

  const Stopping& stopping = request.stopping;
  const int finishers = stopping.finishers ? stopping.finishers : beam.size;
  if (beam.finished_count < finishers) return;
  sort_finished(beam);
  beam.finished_count = finishers;
  const float hope = beam.sums[0] * (stopping.bound_scale ? stopping.bound_scale : scale);
  if (stopping.rule == Stop::kCount || (stopping.rule == Stop::kBest && best_ended_) ||
      (stopping.rule == Stop::kBound && hope <= beam.finished[finishers - 1].score))
    beam.live = 0;
}

}  // namespace lenbeam
