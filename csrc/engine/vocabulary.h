// From the decoder's last states to the summaries of their logits.
//
// A row gets the whole projection, or two passes: a low-rank sketch of it ranks every token, and
// the best of those get their true logits. `sketched` in lenbeam/backends/reference_rules.py
// defines that.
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
  void project_in_two_passes(Rows states, const std::vector<const Request*>& requests,
                             RowSummary* summaries);

 private:
  void summarize(const Matrix& matrix, Rows in, RowSummary* summaries);

  const Model& model_;
  Worker& worker_;
  Buffer<float> logits_;
  RowBuffer reduced_;
  std::vector<RowSummary> rankings_;
};

}  // namespace lenbeam
