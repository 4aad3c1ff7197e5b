// From the decoder's last states to the summaries of their logits.
//
// A row gets the whole projection, or a low-rank sketch of it ranks every token, and the best are
// rescored. `sketched` in lenbeam/backends/reference_rules.py defines that.
#pragma once

#include "engine/model.h"
#include "engine/request.h"
#include "engine/worker.h"

namespace lenbeam {

class Vocabulary {
 public:
  Vocabulary(const Model& model, Worker& worker);

  void project(Rows states, RowSummary* summaries);
  // `requests` has one for each row.
  void project_by_sketch(Rows states, const std::vector<const Request*>& requests,
                         RowSummary* summaries);

 private:
  // Gives each row's logits to its RowSummary or its Ranking, by one of that type's two kernels.
  template <class Keeper>
  void keep(const Matrix& matrix, Rows in, Keeper* keepers,
            void (*fused)(const Matrix&, Rows, Keeper*, Scratch&),
            void (*stored)(const float*, int, Keeper&));

  const Model& model_;
  Worker& worker_;
  Buffer<float> logits_;
  RowBuffer reduced_;
  std::vector<Ranking> rankings_;
};

}  // namespace lenbeam
