// One sentence's search in the CPU engine: the memory that its Bookkeeper works on.
#pragma once

#include "search/bookkeeper.h"
#include "search/hypotheses.h"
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
  std::vector<Hypothesis> best() const;

  const SearchRequest& request;
  Beam beam;
  std::vector<Candidate> candidates;  // Of the last step, best first.

 private:
  Bookkeeper bookkeeper();

  const int eos_;
  Rules rules_;
  const std::vector<PhraseToken> phrases_;
  std::vector<Link> links_;  // [step][hypothesis]
  std::vector<int> ends_;    // The same, if the model has several: the likeliest after each.
  std::vector<int> history_;
};

}  // namespace lenbeam
