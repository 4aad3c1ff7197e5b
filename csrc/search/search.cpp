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
  return take_step(bookkeeper(), summaries, candidates);
}

}  // namespace lenbeam
