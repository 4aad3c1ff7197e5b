#include "engine/request.h"

#include <stdexcept>

#include "engine/model.h"

namespace lenbeam {

void check(const Request& request, const Model& model) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
  };
  const size_t cap = request.scale.size();
  require(request.beam >= 1 && request.beam <= kMaxBeam, "the beam is out of range");
  require(cap >= 1 && cap <= size_t(model.spec.max_target), "the length cap is out of range");
  require(request.eos_bonus.size() == cap && request.offset.size() == cap,
          "the policy's tables differ in length");
  require(!request.source.empty() && request.source.size() <= size_t(model.spec.max_source),
          "the source's length is out of range");
  require(!request.length_weight || request.target_length || model.length_head || model.predictor,
          "the policy needs a length, and the model has no head");
  const auto require_known = [&](const std::vector<int>& tokens, const Stack& stack) {
    for (int token : tokens)
      require(token >= 0 && token < stack.embedding.table->count,
              "a token lies outside the vocabulary");
  };
  require_known(request.source, model.encoder);
  for (const auto& tokens : {request.banned, request.forced, {request.start}})
    require_known(tokens, model.decoder);
  const size_t widths = request.budget.widths.size();
  require(!widths || widths == size_t(model.vocabulary->outputs), "the widths are out of range");
  const Rules& rules = request.rules;
  for (const std::vector<int>& tokens : rules.banned_sequences) {
    require(!tokens.empty(), "a banned sequence's length is out of range");
    require_known(tokens, model.decoder);
  }
  require(rules.no_repeat_ngram >= 0 && rules.finishers >= 0 && rules.finishers <= kMaxBeam,
          "a rule is out of range");
  require(!(rules.follows || rules.attends) || (request.beam == 1 && request.forced.size() == cap),
          "following needs a beam of 1, and a forced token for each step");
  require(rules.margin >= 0 && rules.merge >= 0 && rules.rescored >= 0 &&
              rules.rescored <= (model.sketch ? RowSummary::kMostKept : 0),
          "a shortcut is out of range");
  const Draws& draws = request.draws;
  require(draws.uniforms.empty() || (request.beam == 1 && draws.uniforms.size() == cap &&
                                     draws.temperature > 0 && draws.top_k >= 0 && draws.top_p > 0),
          "the draws are out of range");
}

}  // namespace lenbeam
