// Reads a decoder-only model's prompts into the cache of keys and values, many tokens in one pass.
//
// A start that prompts share is read once, and its nodes become their common ancestors. A row's
// bits depend on no other row of its pass, so that changes no result.
#pragma once

#include <list>

#include "engine/transformer.h"

namespace lenbeam {

class PromptReader {
 public:
  PromptReader(const Model& model, Transformer& transformer, Cache& cache)
      : model_(model), transformer_(transformer), cache_(cache) {}

  // Returns nothing if `abandoned`, which is asked between passes, says so.
  std::vector<Encoded> read(const std::vector<const Source*>& prompts, const Predictor* predictor,
                            const std::function<bool()>& abandoned);

 private:
  // Some tokens, and what has been made of them so far.
  struct Reading {
    std::vector<int> tokens;
    Encoded encoded = {};
    std::vector<float> states = {};  // [token][width], for a length head.
  };

  // Null if abandoned.
  const Reading* shared_start(const Source& prompt, const std::function<bool()>& abandoned);
  // False if abandoned. It has then released their nodes.
  bool finish(std::vector<Reading>& readings, bool wants_states,
              const std::function<bool()>& abandoned);

  const Model& model_;
  Transformer& transformer_;
  Cache& cache_;
  std::list<Reading> starts_;  // The one that was used last comes first.
};

}  // namespace lenbeam
