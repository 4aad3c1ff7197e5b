#include "engine/vocabulary.h"

#include <numeric>

namespace lenbeam {

// With fewer rows, streaming the weights takes longer than the arithmetic on them.
constexpr int kLeastRowsEach = 12;
// A large team takes its rows in turns, since any thread may come to hold so many rows of logits.
constexpr int kStoredRows = 2 * kLeastRowsEach;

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
      project_listed(alike, shortlists + first, summaries + first);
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

  std::atomic<int64_t> outputs = int64_t(states.count) * sketch.down->outputs;
  worker_.share(states.count, [&](int first, int end, Scratch& scratch) {
    std::vector<int> tokens;
    for (int row = first; row < end; ++row) {
      tokens.clear();
      rankings_[row].append_best(tokens);
      for (int& token : tokens) token = sketch.tokens[token];
      tokens.push_back(model_.spec.eos);
      tokens.insert(tokens.end(), model_.spec.ends.begin(), model_.spec.ends.end());
      if (model_.encoder.embedding.table == model_.decoder.embedding.table)
        tokens.insert(tokens.end(), shortlists[row]->source->begin(),
                      shortlists[row]->source->end());
      std::sort(tokens.begin(), tokens.end());
      tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
      float* logits = scratch.floats.reserve(tokens.size());
      const Listed listed = {tokens.data(), tokens.size(), logits};
      model_.kernels.rescore(*sketch.rows, states.slice(row, 1), &listed, scratch);
      summaries[row].take_only(tokens, logits);
      outputs += tokens.size();
    }
  });
  worker_.clock.lap(kVocabulary, outputs * model_.spec.width);
}

void Vocabulary::project_listed(Rows states, const Shortlist* const* shortlists,
                                RowSummary* summaries) {
  std::atomic<int64_t> outputs = 0;
  worker_.share(states.count, [&](int first, int end, Scratch& scratch) {
    size_t total = 0;
    for (int row = first; row < end; ++row) total += shortlists[row]->tokens.size();
    float* logits = scratch.floats.reserve(total);
    std::vector<Listed> lists;
    for (int row = first; row < end; logits += lists.back().count, ++row)
      lists.push_back({shortlists[row]->tokens.data(), shortlists[row]->tokens.size(), logits});
    model_.kernels.rescore(*model_.lexicon->rows, states.slice(first, end - first), lists.data(),
                           scratch);
    for (int row = first; row < end; ++row)
      summaries[row].take_many(shortlists[row]->tokens, lists[row - first].results,
                               model_.kernels.summarize);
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
