// One sentence's search: what its rows may write, and what becomes of their candidates.
// Its reference is `beam_search` in lenbeam/backends/reference.py.
#pragma once

#include "engine/job.h"

namespace lenbeam {

class Search {
 public:
  Search(Task task, int eos, float predicted_length);

  // How a live hypothesis came about. The first has the parent -1.
  Link last_link(int hypothesis) const;
  // Readies the summary for a live hypothesis's logits.
  void prepare(int hypothesis, RowSummary& summary);
  // Takes one step. A search that ends reports to its job.
  void advance(RowSummary* summaries);

  // Where this step's attention over the source must be added, or null if nobody asked.
  float* attention_row();

  const Task task;
  Beam beam;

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
  void extend_by_rules(int eos, Link* links);

  const Request& request_;
  const Rules& rules_;
  const int eos_;
  const float predicted_length_;
  float length_term_;        // Taken from every EOS bonus.
  bool best_ended_ = false;  // Whether EOS has ever been the best candidate.
  std::vector<Link> links_;  // [step][hypothesis]
  std::vector<Candidate> candidates_;
  std::vector<int> history_;
  std::vector<float> log_probabilities_, attention_;
  std::vector<int> characters_ = {0};  // Of each live hypothesis, under a budget.
};

}  // namespace lenbeam
