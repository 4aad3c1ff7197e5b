// From the decoder's last states to the summaries of their logits.
//
// A row gets the whole projection, or only the logits of its sentence's listed tokens, or those of
// the tokens that a low-rank sketch ranks best. lenbeam/backends/reference/rules.py defines both.
#pragma once

#include "engine/model.h"
#include "engine/worker.h"

namespace lenbeam {

// How a sentence's rows choose the tokens that get true logits. With neither way, all do.
struct Shortlist {
  const Sketch* sketch = nullptr;
  int rescored = 0;
  std::vector<int> tokens = {};  // In rising order. A sketch's best are added to them.

  static Shortlist by_sketch(const Model& model, const Sketch& sketch,
                             const SearchRequest& request);
};

class Vocabulary {
 public:
  Vocabulary(const Model& model, Worker& worker) : model_(model), worker_(worker) {}

  // There is a shortlist and a summary for each row.
  void project(Rows states, const Shortlist* const* shortlists, RowSummary* summaries);

 private:
  void project_by_sketch(Rows states, const Shortlist* const* shortlists, RowSummary* summaries);
  // `tokens_of` is called once for each row, on any thread of the team.
  template <class TokensOf>
  void project_listed(const Matrix& by_rows, Rows states, RowSummary* summaries, bool are_few,
                      const TokensOf& tokens_of);
  // Gives each row's logits to its RowSummary or its Ranking, by one of that type's two kernels.
  template <class Keeper>
  void keep(const Matrix& matrix, Rows in, Keeper* keepers,
            void (*fused)(const Matrix&, Rows, Keeper*, Scratch&),
            void (*stored)(const float*, int, Keeper&));

  const Model& model_;
  Worker& worker_;
  Buffer<float> logits_;
  std::map<const Sketch*, RowBuffer> reduced_;
  std::vector<Ranking> rankings_;
  std::vector<std::vector<int>> chosen_;  // For each row, the tokens that its sketch led to.
};

}  // namespace lenbeam
