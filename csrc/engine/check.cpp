#include <stdexcept>
#include <string>

#include "engine/job.h"

namespace lenbeam {
namespace {

void in_range(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string(what) + " is out of range");
}

void known(const std::vector<int>& tokens, const Stack& stack) {
  for (int token : tokens)
    if (token < 0 || token >= stack.embedding.count())
      throw std::invalid_argument("a token lies outside the vocabulary");
}

void known_heads(const std::vector<int>& heads, const Spec& spec) {
  for (int head : heads)
    in_range(head >= 0 && head < spec.decoder_layers * spec.head_count, "a head");
}

void check_audio(const Audio& audio, const Spec& spec) {
  const size_t frames = audio.features.size() / spec.mel_bins;
  const int positions = ceil_div<size_t>(frames, kFramesPerPosition);
  const bool is_whole = audio.features.size() == frames * spec.mel_bins && audio.encoding;
  in_range(is_whole && positions <= spec.max_source, "the window's size");
  in_range(audio.counts.size() == audio.positions.size(), "the number of counts");
  for (int position : audio.positions)
    in_range(position >= 0 && position < positions, "a position");
  for (float count : audio.counts) in_range(count >= 1, "a count");
}

// They need every token's logit.
void check_speech_rules(const SearchRequest& request, const Model& model) {
  const auto& [first, opening] = request.timestamps;
  const int tokens = model.vocabulary->outputs;
  in_range(!first || (first > model.spec.eos && first < tokens), "the first timestamp");
  in_range(opening >= 0 && opening <= tokens, "the number of opening timestamps");
  const auto& [step, probed] = request.probe;
  known(probed, model.decoder);
  const size_t steps = std::min(request.prefix.tokens.size() + 1, request.tables.scale.size());
  in_range(step >= 0 && size_t(step) < steps, "the probe's step");
  const bool narrows = request.pruning.rescored || request.pruning.listed;
  if ((first || !probed.empty()) && (narrows || !request.budget.widths.empty()))
    throw std::invalid_argument("timestamps and probes go with no shortlist and no budget");
}

void check_source(const Source& source, const Model& model) {
  in_range(source.size() >= 1 && source.size() <= size_t(model.spec.max_source), "the source");
  in_range(source.expected_length >= 0, "the expected length");
  in_range(source.shared >= 0 && size_t(source.shared) < source.size(), "the shared start");
  if (model.convolutions && !source.tokens.empty())
    throw std::invalid_argument("the model takes audio, and was given tokens");
  if (!model.convolutions && !source.audio.positions.empty())
    throw std::invalid_argument("the model takes tokens, and was given audio");
  known(source.tokens, model.encoder);
  if (model.convolutions) check_audio(source.audio, model.spec);
}

void check_search(const SearchRequest& request, const Model& model, const Predictor* predictor) {
  const auto& [eos_bonus, scale, offset, length_weight] = request.tables;
  const size_t cap = scale.size(), widths = request.budget.widths.size();
  in_range(request.beam >= 1 && request.beam <= kMaxBeam, "the beam");
  in_range(cap >= 1 && cap <= size_t(model.spec.max_target), "the length cap");
  in_range(eos_bonus.size() == cap && offset.size() == cap, "a table's length");
  if (length_weight && !request.target_length && !model.length_head && !predictor)
    throw std::invalid_argument("the policy needs a length, and the model has no head");
  for (const auto& tokens :
       {request.bans.tokens, request.bans.at_start, request.prefix.tokens, {request.start}})
    known(tokens, model.decoder);
  for (const std::vector<int>& tokens : request.bans.sequences) {
    in_range(!tokens.empty(), "a banned sequence's length");
    known(tokens, model.decoder);
  }
  known_heads(request.heads, model.spec);
  in_range(request.bans.no_repeat_ngram >= 0 && request.bans.unseen >= 0, "a ban");
  check_speech_rules(request, model);
  in_range(request.stopping.finishers >= 0 && request.stopping.finishers <= kMaxBeam, "stopping");
  const auto& [margin, merge, rescored, listed] = request.pruning;
  const int most_rescored = predictor && predictor->sketch ? RowSummary::kMostKept : 0;
  in_range(margin >= 0 && merge >= 0 && rescored >= 0 && rescored <= most_rescored, "the pruning");
  in_range(!listed || model.lexicon, "the use of a shortlist");
  in_range(!widths || widths == size_t(model.vocabulary->outputs), "the number of widths");
  const Countdown& countdown = request.countdown;
  const bool fits = countdown.widths.size() == size_t(model.vocabulary->outputs);
  in_range(countdown.widths.empty() || (fits && model.decoder.least_remaining), "the countdown");
  const auto& [temperature, top_k, top_p, uniforms] = request.draws;
  in_range(uniforms.empty() || (request.beam == 1 && uniforms.size() == cap && temperature > 0 &&
                                top_k >= 0 && top_p > 0),
           "sampling");
}

}  // namespace

void check(const Request& request, const Model& model, const Predictor* predictor) {
  check_source(*std::visit([](const auto& each) { return &each.source; }, request), model);
  if (model.decoder.layers.empty() && !std::holds_alternative<LengthRequest>(request))
    throw std::invalid_argument("the model has no decoder");
  if (const auto* search = std::get_if<SearchRequest>(&request))
    check_search(*search, model, predictor);
  if (const auto* score = std::get_if<ScoreRequest>(&request)) {
    const size_t length = score->target.size();
    in_range(length >= 1 && length <= size_t(model.spec.max_target), "the target");
    known_heads(score->heads, model.spec);
    for (const auto& tokens : {score->target, score->banned, {score->start}})
      known(tokens, model.decoder);
  }
}

}  // namespace lenbeam
