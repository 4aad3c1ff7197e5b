#include "engine/vocabulary.h"

#include <iterator>
#include <numeric>

namespace lenbeam {

// With fewer rows, streaming the weights takes longer than the arithmetic on them.
constexpr int kLeastRowsEach = 12;
// A large team takes its rows in turns, since any thread may come to hold so many rows of logits.
constexpr int kStoredRows = 2 * kLeastRowsEach;

Shortlist Shortlist::by_sketch(const Model& model, const Sketch& sketch,
                               const SearchRequest& request) {
  std::vector<int> tokens = model.spec.ends;
  tokens.push_back(model.spec.eos);
  if (model.encoder.embedding.table == model.decoder.embedding.table)
    tokens.insert(tokens.end(), request.source.tokens.begin(), request.source.tokens.end());
  std::sort(tokens.begin(), tokens.end());
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  return {&sketch, request.pruning.rescored, std::move(tokens)};
}

void Vocabulary::project(Rows states, const Shortlist* const* shortlists, RowSummary* summaries) {
  const float* mean = (*model_.vocabulary_mean)[0];
  for (int row = 0; row < states.count; ++row)
    if (summaries[row].needs_shift())
      summaries[row].shift =
          std::inner_product(mean, mean + model_.vocabulary->inputs, states[row], 0.0);
  worker_.clock.lap(kRest);
  for (int first = 0, end = 0; first < states.count; first = end) {
    const auto way = [&](int row) {
      return std::pair(shortlists[row]->sketch, shortlists[row]->tokens.empty());
    };
    while (end < states.count && way(end) == way(first)) ++end;
    const Rows alike = states.slice(first, end - first);
    if (shortlists[first]->sketch)
      project_by_sketch(alike, shortlists + first, summaries + first);
    else if (!shortlists[first]->tokens.empty())
      project_listed(
          *model_.lexicon->rows, alike, summaries + first, /*are_few=*/false,
          [&](int row) -> const std::vector<int>& { return shortlists[first + row]->tokens; });
    else
      keep(*model_.vocabulary, alike, summaries + first, model_.kernels.project_and_summarize,
           model_.kernels.summarize);
  }
}

void Vocabulary::project_by_sketch(Rows states, const Shortlist* const* shortlists,
                                   RowSummary* summaries) {
  const Sketch& sketch = *shortlists[0]->sketch;
  const Rows reduced =
      reduced_.try_emplace(&sketch, sketch.down->outputs).first->second.rows(states.count);
  worker_.linear(model_.kernels, *sketch.down, states, Epilogue::kStore, reduced);
  rankings_.resize(std::max<size_t>(rankings_.size(), states.count));
  for (int row = 0; row < states.count; ++row) rankings_[row].reset(shortlists[row]->rescored);
  keep(*sketch.up, reduced, rankings_.data(), model_.kernels.project_and_rank, model_.kernels.rank);
  worker_.clock.lap(kVocabulary, int64_t(states.count) * sketch.down->outputs * model_.spec.width);

  chosen_.resize(std::max<size_t>(chosen_.size(), states.count));
  project_listed(*sketch.rows, states, summaries, /*are_few=*/true,
                 [&](int row) -> const std::vector<int>& {
                   std::vector<int>& ranked = rankings_[row].tokens;
                   std::vector<int>& chosen = chosen_[row];
                   const std::vector<int>& always = shortlists[row]->tokens;
                   ranked.resize(rankings_[row].size);
                   for (int& token : ranked) token = sketch.tokens[token];
                   chosen.clear();
                   std::set_union(ranked.begin(), ranked.end(), always.begin(), always.end(),
                                  std::back_inserter(chosen));
                   return chosen;
                 });
}

template <class TokensOf>
void Vocabulary::project_listed(const Matrix& by_rows, Rows states, RowSummary* summaries,
                                bool are_few, const TokensOf& tokens_of) {
  std::atomic<int64_t> outputs = 0;
  worker_.share(states.count, [&](int first, int end, Scratch& scratch) {
    std::vector<const std::vector<int>*> tokens;
    size_t total = 0;
    for (int row = first; row < end; ++row) total += tokens.emplace_back(&tokens_of(row))->size();
    float* logits = scratch.floats.reserve(total + tokens.size() * kMaxLanes);
    std::vector<Listed> lists;
    for (const std::vector<int>* own : tokens) {
      lists.push_back({own->data(), own->size(), logits});
      logits += round_up<size_t>(own->size(), kMaxLanes);
    }
    model_.kernels.rescore(by_rows, states.slice(first, end - first), lists.data(), scratch);
    for (size_t i = 0; i < lists.size(); ++i) {
      RowSummary& summary = summaries[first + i];
      if (are_few)
        summary.take_few(*tokens[i], lists[i].results);
      else
        summary.take_many(*tokens[i], lists[i].results, model_.kernels.summarize);
    }
    outputs += total;
  });
  worker_.clock.lap(kVocabulary, outputs * model_.spec.width);
}

// A keeper must see its row's logits in order. So a team that shares the columns stores them.
template <class Keeper>
void Vocabulary::keep(const Matrix& matrix, Rows in, Keeper* keepers,
                      void (*fused)(const Matrix&, Rows, Keeper*, Scratch&),
                      void (*stored)(const float*, int, Keeper&)) {
  const int members = worker_.team.size();
  if (members == 1 || in.count >= members * kLeastRowsEach) {
    worker_.share(in.count, [&](int first, int end, Scratch& scratch) {
      fused(matrix, in.slice(first, end - first), keepers + first, scratch);
    });
  } else {
    const size_t stride = round_up(matrix.outputs, kRowPadding) + kMaxLanes;
    for (int top = 0; top < in.count; top += kStoredRows) {
      const Rows some = in.slice(top, std::min(kStoredRows, in.count - top));
      const Rows logits = {logits_.reserve(some.count * stride), some.count, stride};
      worker_.linear(model_.kernels, matrix, some, Epilogue::kStore, logits);
      worker_.share(some.count, [&](int first, int end, Scratch&) {
        for (int row = first; row < end; ++row)
          stored(logits[row], matrix.outputs, keepers[top + row]);
      });
    }
  }
  worker_.clock.lap(kVocabulary, int64_t(in.count) * matrix.inputs * matrix.outputs);
}

}  // namespace lenbeam
