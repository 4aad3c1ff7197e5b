#include "search/search.h"

#include <cmath>

#include "search/host_step.h"

namespace lenbeam {

Search::Search(const SearchRequest& request, int eos, float predicted_length)
    : request(request),
      beam{request.beam, int(request.tables.scale.size())},
      eos_(eos),
      rules_(rules_of(request)),
      phrases_(phrases_of(request)) {
  const float length = request.target_length ? request.target_length : predicted_length;
  rules_.length_term = request.tables.length_weight * std::log(std::max(length, 1.0f));
  beam.length = std::min(rules_.prefix_size, beam.cap - 1);
  links_.resize(beam.length * beam.size);
  for (int step = 0; step < beam.length; ++step) {
    links_[step * beam.size] = {0, request.prefix.tokens[step]};
    if (rules_.has_budget) bookkeeper().count_characters(step);
  }
}

Bookkeeper Search::bookkeeper() {
  const Tables& tables = request.tables;
  return {rules_,
          beam,
          links_.data(),
          tables.eos_bonus.data(),
          tables.scale.data(),
          tables.offset.data(),
          request.draws.uniforms.data(),
          request.prefix.tokens.data(),
          phrases_.data(),
          request.budget.widths.data(),
          eos_};
}

Link Search::last_link(int hypothesis) const {
  return beam.length ? links_[(beam.length - 1) * beam.size + hypothesis] : Link{-1, request.start};
}

void Search::prepare(int hypothesis, RowSummary& summary) {
  prepare_row(bookkeeper(), hypothesis, request.bans.tokens, request.timestamps, summary, history_);
}

bool Search::advance(RowSummary* summaries) {
  links_.resize((beam.length + 1) * beam.size);
  const int first = beam.length * beam.size, live = beam.live;
  if (!take_step(bookkeeper(), summaries, candidates)) return false;
  if (summaries->ends) {
    ends_.resize(links_.size());
    for (int i = 0; i < live; ++i) ends_[first + i] = summaries[i].likeliest_end;
  }
  return true;
}

std::vector<Hypothesis> Search::best() const {
  std::vector<Hypothesis> hypotheses = best_hypotheses(beam, links_.data(), request.n_best);
  for (Hypothesis& found : hypotheses)
    if (!ends_.empty() && !found.capped)
      found.end = ends_[found.tokens.size() * beam.size + found.last];
  return hypotheses;
}

}  // namespace lenbeam
