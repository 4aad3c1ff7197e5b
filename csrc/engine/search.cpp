#include "engine/search.h"

#include <cmath>

#include "engine/sampling.h"

namespace lenbeam {

constexpr int kNoToken = -1;
constexpr float kSpoiltScore = -1e10f;
constexpr int kBudgetChoices = 16;

Search::Search(Task given, int eos, float predicted_length)
    : task(std::move(given)),
      beam{task.request().beam, int(task.request().scale.size())},
      request_(task.request()),
      rules_(request_.rules),
      eos_(eos),
      predicted_length_(predicted_length) {
  const float length = request_.target_length ? request_.target_length : predicted_length;
  length_term_ = request_.length_weight * std::log(std::max(length, 1.0f));
}

Link Search::last_link(int hypothesis) const {
  return beam.length ? links_[(beam.length - 1) * beam.size + hypothesis]
                     : Link{-1, request_.start};
}

float* Search::attention_row() {
  if (!rules_.attends) return nullptr;
  attention_.resize(beam.cap * request_.source.size());
  return &attention_[beam.length * request_.source.size()];
}

int Search::forced_token() const {
  if (rules_.forced_eos && beam.length + 1 == beam.cap) return eos_;
  return size_t(beam.length) < request_.forced.size() ? request_.forced[beam.length] : kNoToken;
}

void Search::prepare(int hypothesis, RowSummary& summary) {
  if (const int forced = forced_token(); forced != kNoToken)
    return summary.reset(1, forced, request_.banned, {1, /*on_logits=*/true});
  // The best B that are not marked, and the marked ones, are all that a row can add to the beam.
  int keep = request_.budget.widths.empty() ? beam.size : std::max(beam.size, kBudgetChoices);
  if (const Draws& draws = request_.draws; !draws.uniforms.empty())
    keep = draws.top_k && draws.top_k <= RowSummary::kMostKept ? draws.top_k : RowSummary::kKeepAll;
  summary.reset(keep, eos_, request_.banned, rules_.edits);
  if (request_.eos_bonus[beam.length] == -INFINITY) summary.mark(eos_, Mark::kBanned);
  if (rules_.no_repeat_ngram || rules_.edits.repetition_penalty != 1 ||
      !rules_.banned_sequences.empty())
    mark_repeats(hypothesis, summary);
}

void Search::mark_repeats(int hypothesis, RowSummary& summary) {
  history_.assign(beam.length + rules_.sees_start, request_.start);
  for (int step = beam.length - 1; step >= 0; --step) {
    const Link link = links_[step * beam.size + hypothesis];
    history_[step + rules_.sees_start] = link.token;
    hypothesis = link.parent;
  }
  // Bans the last of `size` tokens if the others would make it complete them.
  const auto ban = [&](const int* tokens, size_t size) {
    if (size - 1 <= history_.size() &&
        std::equal(tokens, tokens + size - 1, history_.end() - (size - 1)))
      summary.mark(tokens[size - 1], Mark::kBanned);
  };
  for (const std::vector<int>& tokens : rules_.banned_sequences) ban(tokens.data(), tokens.size());
  const size_t size = rules_.no_repeat_ngram;
  for (size_t first = 0; size && first + size <= history_.size(); ++first)
    ban(&history_[first], size);
  if (rules_.edits.repetition_penalty != 1)
    for (int token : history_) summary.mark(token, Mark::kPenalized);
}

bool Search::find_candidates(RowSummary* summaries) {
  const int forced = forced_token();
  if (forced == kNoToken) {
    const float eos_bonus = request_.eos_bonus[beam.length] - length_term_;
    if (!request_.budget.widths.empty()) return find_within_budget(summaries, eos_bonus);
    if (!request_.draws.uniforms.empty()) return find_by_drawing(*summaries, eos_bonus);
    return select_candidates(summaries, beam.sums, beam.live, beam.size, eos_bonus, candidates_);
  }
  candidates_.clear();
  for (int i = 0; i < beam.live; ++i) {
    if (!summaries[i].finish()) return false;
    const bool scored = rules_.follows || rules_.scores_forced;
    const float cost = scored ? summaries[i].log_probability(forced) : 0;
    if (rules_.follows) log_probabilities_.push_back(cost);
    candidates_.push_back({beam.sums[i] + cost, i, forced});
  }
  return true;
}

bool Search::find_by_drawing(RowSummary& summary, float eos_bonus) {
  candidates_.clear();
  if (!summary.finish()) return false;
  summary.append_candidates(0, 0, eos_bonus, candidates_);
  if (candidates_.empty()) return true;
  candidates_ = {draw(candidates_, request_.draws, beam.length)};
  candidates_[0].score += beam.sums[0];
  return true;
}

bool Search::find_within_budget(RowSummary* summaries, float eos_bonus) {
  const Budget& budget = request_.budget;
  candidates_.clear();
  for (int i = 0; i < beam.live; ++i) {
    if (!summaries[i].finish()) return false;
    summaries[i].append_candidates(i, beam.sums[i], eos_bonus, candidates_);
  }
  const auto breaks_budget = [&](const Candidate& each) {
    const int total = characters_[each.hypothesis] + budget.widths[each.token];
    return total > budget.most || (each.token == eos_ && total < budget.least);
  };
  candidates_.erase(std::remove_if(candidates_.begin(), candidates_.end(), breaks_budget),
                    candidates_.end());
  for (Candidate& each : candidates_) each.score -= budget.cost * budget.widths[each.token];
  std::sort(candidates_.begin(), candidates_.end(), ranks_before);
  size_t kept = 0;
  for (const Candidate each : candidates_) {
    if (kept == size_t(2 * beam.size) || each.score < candidates_[0].score - budget.margin) break;
    const auto is_twin = [&](const Candidate& better) {
      return better.token == each.token &&
             characters_[better.hypothesis] == characters_[each.hypothesis];
    };
    if (std::none_of(&candidates_[0], &candidates_[0] + kept, is_twin)) candidates_[kept++] = each;
  }
  candidates_.resize(kept);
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
  const Candidate* const first = candidates_.data();
  float best = -INFINITY;
  size_t kept = 0;
  for (size_t rank = 0; rank < candidates_.size(); ++rank) {
    const Candidate each = candidates_[rank];
    if (each.token != eos) best = std::max(best, each.score);
    const auto is_twin = [&](const Candidate& better) {
      return better.token == each.token &&
             end_alike(better.hypothesis, each.hypothesis, rules_.merge - 1);
    };
    if (each.score < best - rules_.margin) break;
    if (each.token == eos ? rank < size_t(beam.size)
                          : !rules_.merge || std::none_of(first, first + kept, is_twin))
      candidates_[kept++] = each;
  }
  candidates_.resize(kept);
}

void Search::drop_hopeless() {
  const int next = beam.length;
  const float bonus = request_.eos_bonus[next] - length_term_;
  for (int i = 0; i < beam.finished_count; ++i)
    while (beam.live &&
           (beam.sums[beam.live - 1] + bonus) * request_.scale[next] + request_.offset[next] <=
               beam.finished[i].score)
      --beam.live;
}

void Search::count_characters(const Link* links) {
  std::vector<int> counts(beam.live);
  for (int i = 0; i < beam.live; ++i)
    counts[i] = characters_[links[i].parent] + request_.budget.widths[links[i].token];
  characters_ = std::move(counts);
}

void Search::advance(RowSummary* summaries) {
  const int step = beam.length;
  if (!find_candidates(summaries)) return task.finish({{}, Failure::kNotANumber});
  if (rules_.traced && !candidates_.empty())
    task.job->trace(task.index, {candidates_[0].token, candidates_[0].score - beam.sums[0]});

  links_.resize((step + 1) * beam.size);
  Link* links = &links_[step * beam.size];
  const int eos = size_t(step) < request_.forced.size() ? kNoToken : eos_;
  if (rules_.margin) prune(eos);
  if (rules_.stop == Stop::kOwn)
    beam.advance(candidates_.data(), candidates_.size(), eos, request_.scale[step],
                 request_.offset[step], links);
  else
    extend_by_rules(eos, links);
  if (rules_.margin && beam.live) drop_hopeless();
  if (!request_.budget.widths.empty()) count_characters(links);
  if (beam.live) return;
  task.finish({best_hypotheses(beam, links_.data(), request_.n_best), Failure::kNone,
               int(predicted_length_), std::move(log_probabilities_), std::move(attention_)});
}

void Search::extend_by_rules(int eos, Link* links) {
  const float scale = request_.scale[beam.length], offset = request_.offset[beam.length];
  const bool last = beam.length + 1 == beam.cap;
  const bool wary = rules_.wary_after_forced && size_t(beam.length) == request_.forced.size();
  for (size_t rank = 0; rank < candidates_.size(); ++rank) {
    Candidate& candidate = candidates_[rank];
    if (candidate.token != eos) continue;
    if (rank == 0) best_ended_ = true;
    if (rank > 0 && wary) candidate = {kSpoiltScore, candidate.hypothesis, 0};
  }
  if (last) candidates_.resize(std::min<size_t>(beam.size, candidates_.size()));
  beam.extend(candidates_.data(), candidates_.size(), eos, scale, offset, links);
  if (last) return beam.finish_live(scale, offset);

  const int finishers = rules_.finishers ? rules_.finishers : beam.size;
  if (beam.finished_count < finishers) return;
  sort_finished(beam);
  beam.finished_count = finishers;
  const float hope = beam.sums[0] * (rules_.bound_scale ? rules_.bound_scale : scale);
  if (rules_.stop == Stop::kCount || (rules_.stop == Stop::kBest && best_ended_) ||
      (rules_.stop == Stop::kBound && hope <= beam.finished[finishers - 1].score))
    beam.live = 0;
}

}  // namespace lenbeam
