#include "engine/batch.h"

namespace lenbeam {
namespace {

// Enough rows to pay for streaming the encoder's weights, and few enough to stay in cache.
constexpr size_t kEncoderRows = 192;

}  // namespace

Batch::Batch(const Model& model, Worker& worker)
    : model_(model),
      transformer_(model, worker),
      cache_(model.spec.decoder_layers * model.attention.slot_bytes(model.spec.heads)) {}

void Batch::admit(const std::vector<Task>& tasks) {
  for (auto first = tasks.begin(), end = first; first != tasks.end(); first = end) {
    std::vector<const std::vector<int>*> sources;
    for (size_t rows = 0; end != tasks.end() && rows < kEncoderRows; ++end) {
      sources.push_back(&end->request().source);
      rows += sources.back()->size();
    }
    const auto abandoned = [&] {
      return std::all_of(first, end, [](const Task& task) { return task.job->over(); });
    };
    std::vector<Encoded> encoded = transformer_.encode(sources, abandoned);
    for (size_t i = 0; i < encoded.size(); ++i) start(first[i], std::move(encoded[i]));
  }
}

void Batch::start(const Task& task, Encoded source) {
  const Request& request = task.request();
  if (std::isnan(source.predicted_length)) return task.finish({{}, Failure::kNotANumber});
  if (request.n_best == 0) return task.finish({{}, Failure::kNone, int(source.predicted_length)});
  sentences_.insert(
      request.rules.rescored ? sentences_.begin() : sentences_.end(),
      {Search(task, model_.spec.eos, source.predicted_length), std::move(source), {}});
}

void Batch::step() {
  if (sentences_.empty()) return;
  rows_.clear();
  for (Sentence& sentence : sentences_) add_rows(sentence);
  transformer_.step(rows_, summaries_.data());

  RowSummary* summaries = summaries_.data();
  for (auto sentence = sentences_.begin(); sentence != sentences_.end();) {
    sentence->search.advance(summaries);
    summaries += sentence->slots.size();
    if (sentence->search.beam.live && !sentence->search.task.job->over()) {
      ++sentence;
    } else {
      for (Slot* slot : sentence->slots) cache_.release(slot);
      sentence = sentences_.erase(sentence);
    }
  }
}

void Batch::fail(Failure failure) {
  for (const Sentence& sentence : sentences_) sentence.search.task.finish({{}, failure});
}

Load Batch::load() const {
  Load load;
  for (const Sentence& sentence : sentences_) load.add(sentence.search.task.request());
  return load;
}

void Batch::add_rows(Sentence& sentence) {
  Search& search = sentence.search;
  const size_t first = rows_.size();
  for (int i = 0; i < search.beam.live; ++i) {
    if (summaries_.size() == rows_.size()) summaries_.emplace_back();
    search.prepare(i, summaries_[rows_.size()]);
    const Link link = search.last_link(i);
    Slot* slot = cache_.extend(link.parent < 0 ? nullptr : sentence.slots[link.parent]);
    rows_.push_back({link.token, search.beam.length, slot, &sentence.source, &search.task.request(),
                     search.attention_row()});
  }
  for (Slot* slot : sentence.slots) cache_.release(slot);
  sentence.slots.clear();
  for (size_t row = first; row < rows_.size(); ++row) sentence.slots.push_back(rows_[row].slot);
}

}  // namespace lenbeam
