// A search's rules as plain numbers, which can live in a tensor. lenbeam/backends/requests.py says
// what each means.
#pragma once

#include "search/request.h"

namespace lenbeam {

// Its flags are not bool, so that Triton can read each as a 32-bit word.
struct Rules {
  double temperature, top_p;
  int samples, top_k;
  int start, prefix_size, scores_prefix, demotes_eos;
  int no_repeat_ngram, phrase_tokens, unseen, on_logits, renormalize;
  float repetition_penalty;
  Stop stop;
  int finishers, forced_eos, narrows;
  float bound_scale;
  float margin;
  int merge;
  int has_budget, least, most;
  float cost, budget_margin;
  float length_term;  // Taken from every EOS bonus, once the length is predicted.
};

inline Rules rules_of(const SearchRequest& request) {
  Rules rules = {};
  const Draws& draws = request.draws;
  rules.samples = !draws.uniforms.empty();
  rules.temperature = draws.temperature;
  rules.top_k = draws.top_k;
  rules.top_p = draws.top_p;
  rules.start = request.start;
  rules.prefix_size = request.prefix.tokens.size();
  rules.scores_prefix = request.prefix.scored;
  rules.demotes_eos = request.prefix.demotes_eos;
  const Bans& bans = request.bans;
  rules.no_repeat_ngram = bans.no_repeat_ngram;
  for (const std::vector<int>& tokens : bans.sequences) rules.phrase_tokens += tokens.size();
  rules.phrase_tokens += bans.at_start.size();
  rules.unseen = bans.unseen;
  rules.on_logits = bans.on_logits;
  rules.renormalize = bans.renormalize;
  rules.repetition_penalty = bans.repetition_penalty;
  const Stopping& stopping = request.stopping;
  rules.stop = stopping.rule;
  rules.finishers = stopping.finishers ? stopping.finishers : request.beam;
  rules.forced_eos = stopping.forced_eos;
  rules.narrows = stopping.narrows;
  rules.bound_scale = stopping.bound_scale;
  rules.margin = request.pruning.margin;
  rules.merge = request.pruning.merge;
  const Budget& budget = request.budget;
  rules.has_budget = !budget.widths.empty();
  rules.least = budget.least;
  rules.most = budget.most;
  rules.cost = budget.cost;
  rules.budget_margin = budget.margin;
  return rules;
}

// The banned sequences lie end to end, so that many threads can each try one.
struct PhraseToken {
  int token;
  int size;  // Of the sequence that ends here, or 0, or kAtStart.
};

constexpr int kAtStart = -1;  // The token is banned right after the prefix.

inline std::vector<PhraseToken> phrases_of(const SearchRequest& request) {
  std::vector<PhraseToken> phrases;
  for (const std::vector<int>& tokens : request.bans.sequences)
    for (size_t i = 0; i < tokens.size(); ++i)
      phrases.push_back({tokens[i], i + 1 == tokens.size() ? int(tokens.size()) : 0});
  for (int token : request.bans.at_start) phrases.push_back({token, kAtStart});
  return phrases;
}

}  // namespace lenbeam
