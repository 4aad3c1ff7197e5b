#include "engine/batch.h"

namespace lenbeam {
namespace {

// Enough rows to pay for streaming the encoder's weights, and few enough to stay in cache.
constexpr size_t kEncoderRows = 384;

}  // namespace

Batch::Batch(const Model& model)
    : model_(model),
      transformer_(model),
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
  const float length = request.target_length ? request.target_length : source.predicted_length;
  const float length_term = request.length_weight * std::log(std::max(length, 1.0f));
  const Beam beam = {request.beam, int(request.scale.size())};
  sentences_.push_back({task, std::move(source), beam, length_term, {}, {}});
}

void Batch::step() {
  if (sentences_.empty()) return;
  rows_.clear();
  summaries_.resize(load().rows);
  for (Sentence& sentence : sentences_) add_rows(sentence);
  transformer_.step(rows_, summaries_.data());

  const RowSummary* summaries = summaries_.data();
  for (auto sentence = sentences_.begin(); sentence != sentences_.end();) {
    advance(*sentence, summaries);
    summaries += sentence->slots.size();
    if (sentence->beam.live && !sentence->task.job->over()) {
      ++sentence;
    } else {
      for (Slot* slot : sentence->slots) cache_.release(slot);
      sentence = sentences_.erase(sentence);
    }
  }
}

void Batch::fail(Failure failure) {
  for (const Sentence& sentence : sentences_) sentence.task.finish({{}, failure});
}

Load Batch::load() const {
  Load load;
  for (const Sentence& sentence : sentences_) load.add(sentence.task.request());
  return load;
}

void Batch::add_rows(Sentence& sentence) {
  const Beam& beam = sentence.beam;
  const size_t first = rows_.size();
  for (int i = 0; i < beam.live; ++i) {
    // The best B that are not EOS, and EOS, are all that a row can add to the beam.
    summaries_[rows_.size()].reset(beam.size, model_.spec.eos, sentence.task.request().banned);
    if (beam.length == 0) {
      rows_.push_back({model_.spec.start, 0, cache_.extend(nullptr), &sentence.source});
    } else {
      const Link link = sentence.links[(beam.length - 1) * beam.size + i];
      rows_.push_back(
          {link.token, beam.length, cache_.extend(sentence.slots[link.parent]), &sentence.source});
    }
  }
  for (Slot* slot : sentence.slots) cache_.release(slot);
  sentence.slots.clear();
  for (size_t row = first; row < rows_.size(); ++row) sentence.slots.push_back(rows_[row].slot);
}

void Batch::advance(Sentence& sentence, const RowSummary* summaries) {
  const Request& request = sentence.task.request();
  Beam& beam = sentence.beam;
  const int step = beam.length;
  const float eos_bonus = request.eos_bonus[step] - sentence.length_term;
  if (!select_candidates(summaries, beam.sums, beam.live, beam.size, eos_bonus, candidates_))
    return sentence.task.finish({{}, Failure::kNotANumber});
  sentence.links.resize((step + 1) * beam.size);
  beam.advance(candidates_.data(), candidates_.size(), model_.spec.eos, request.scale[step],
               request.offset[step], &sentence.links[step * beam.size]);
  if (beam.live) return;
  sentence.task.finish({best_hypotheses(beam, sentence.links.data(), request.n_best),
                        Failure::kNone, int(sentence.source.predicted_length)});
}

}  // namespace lenbeam
