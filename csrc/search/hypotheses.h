// Reads the n-best list out of a search that is over.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "search/beam.h"

namespace lenbeam {

struct Hypothesis {
  std::vector<int> tokens;  // Without EOS.
  float score, log_probability;
  bool capped;
  int last;                           // See Finished.
  std::optional<int> end = {};        // Which of several ends stood for EOS.
  std::vector<float> attention = {};  // [token, with EOS][source position], if it was asked for.
};

// `links` is [step][hypothesis].
inline std::vector<Hypothesis> best_hypotheses(Beam beam, const Link* links, int n_best) {
  beam.sort_finished();
  std::vector<Hypothesis> hypotheses;
  for (int i = 0; i < std::min(beam.finished_count, n_best); ++i) {
    const Finished& finished = beam.finished[i];
    std::vector<int> tokens(finished.tokens);
    for (int step = finished.tokens - 1, hypothesis = finished.last; step >= 0; --step) {
      const Link link = links[step * beam.size + hypothesis];
      tokens[step] = link.token;
      hypothesis = link.parent;
    }
    hypotheses.push_back({std::move(tokens), finished.score, finished.log_probability,
                          bool(finished.capped), finished.last});
  }
  return hypotheses;
}

}  // namespace lenbeam
