// One sentence's search: what its rows may write, and what becomes of their candidates.
// Its reference is `beam_search` in lenbeam/backends/reference.py.
#pragma once

#include "search/hypotheses.h"
#include "search/request.h"
#include "search/row_summary.h"

namespace lenbeam {

class Search {
 public:
  // It starts after its prefix, short of the cap: `beam.length` says how many tokens that is.
  Search(const SearchRequest& request, int eos, float predicted_length);

  // How a live hypothesis came about. The first has no parent, or its prefix.
  Link last_link(int hypothesis) const;
  // Which live hypothesis of that step a later one continues.
  int parent(int step, int hypothesis) const {
    return links_[step * beam.size + hypothesis].parent;
  }
  // Readies the summary for a live hypothesis's logits.
  void prepare(int hypothesis, RowSummary& summary);
  // Takes one step. False if the logits give no distribution.
  bool advance(RowSummary* summaries);
  std::vector<Hypothesis> best() const {
    return best_hypotheses(beam, links_.data(), request.n_best);
  }

  const SearchRequest& request;
  Beam beam;
  std::vector<Candidate> candidates;  // Of the last step, best first.

 private:
  int forced_token() const;
  void mark_repeats(int hypothesis, RowSummary& summary);
  bool find_candidates(RowSummary* summaries);
  bool find_within_budget(RowSummary* summaries, float eos_bonus);
  bool find_by_drawing(RowSummary& summary, float eos_bonus);
  bool end_alike(int one, int other, int tokens) const;
  void prune(int eos);
  void drop_hopeless();
  void count_characters(const Link* links);
  void extend_by_rule(int eos, Link* links);

  const int eos_;
  float length_term_;        // Taken from every EOS bonus.
  bool best_ended_ = false;  // Whether EOS has ever been the best candidate.
  std::vector<Link> links_;  // [step][hypothesis]
  std::vector<int> history_;
  std::vector<int> characters_ = {0};  // Of each live hypothesis, under a budget.
};

}  // namespace lenbeam
