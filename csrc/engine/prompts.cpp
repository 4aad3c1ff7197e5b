#include "engine/prompts.h"

namespace lenbeam {
namespace {

// The starts that are kept have at most so many tokens together: those of about a dozen language
// pairs. The latest is kept whatever its size.
constexpr size_t kKeptTokens = 512;

}  // namespace

std::vector<Encoded> PromptReader::read(const std::vector<const Source*>& prompts,
                                        const Predictor* predictor,
                                        const std::function<bool()>& abandoned) {
  std::vector<Reading> readings;
  for (const Source* prompt : prompts) {
    const Reading* start = shared_start(*prompt, abandoned);
    if (!start) {
      for (const Reading& reading : readings) cache_.release(reading.encoded.last_node);
      return {};
    }
    Reading& reading = readings.emplace_back(Reading{prompt->tokens, start->encoded});
    Cache::hold(reading.encoded.last_node);
    // The search's first step reads the last token. Only a length head needs it before that.
    if (predictor)
      reading.states = start->states;
    else
      reading.tokens.pop_back();
  }
  if (!finish(readings, predictor, abandoned)) return {};

  std::vector<Encoded> encoded;
  for (size_t i = 0; i < prompts.size(); ++i) {
    Encoded& own = encoded.emplace_back(std::move(readings[i].encoded));
    own.length = prompts[i]->size();
    if (!predictor) continue;
    own.predicted_length = transformer_.predict_length(*prompts[i], readings[i].states, *predictor);
    cache_.release(std::exchange(own.last_node, Cache::hold(own.last_node->parent)));
    --own.prompt_nodes;
  }
  return encoded;
}

const PromptReader::Reading* PromptReader::shared_start(const Source& prompt,
                                                        const std::function<bool()>& abandoned) {
  const std::vector<int> tokens(prompt.tokens.begin(), prompt.tokens.begin() + prompt.shared);
  const auto found = std::find_if(starts_.begin(), starts_.end(),
                                  [&](const Reading& start) { return start.tokens == tokens; });
  if (found != starts_.end()) {
    starts_.splice(starts_.begin(), starts_, found);
    return &starts_.front();
  }
  std::vector<Reading> start = {{tokens}};
  if (!finish(start, true, abandoned)) return nullptr;
  starts_.push_front(std::move(start[0]));
  size_t total = 0;
  for (const Reading& each : starts_) total += each.tokens.size();
  for (; starts_.size() > 1 && total > kKeptTokens; starts_.pop_back()) {
    total -= starts_.back().tokens.size();
    cache_.release(starts_.back().encoded.last_node);
  }
  return &starts_.front();
}

bool PromptReader::finish(std::vector<Reading>& readings, bool wants_states,
                          const std::function<bool()>& abandoned) {
  for (auto next = readings.begin(); next != readings.end();) {
    if (abandoned()) {
      for (const Reading& reading : readings) cache_.release(reading.encoded.last_node);
      return false;
    }
    std::vector<DecoderRow> rows;
    std::vector<Reading*> owners;
    while (next != readings.end() && rows.size() < kSpanRows) {
      Encoded& encoded = next->encoded;
      if (size_t(encoded.prompt_nodes) == next->tokens.size()) {
        ++next;
        continue;
      }
      Node* node = cache_.extend(encoded.last_node);
      cache_.release(std::exchange(encoded.last_node, node));
      const int position = encoded.prompt_nodes++;
      rows.push_back({next->tokens[position], position, node, &encoded, 0, nullptr, {}});
      owners.push_back(&*next);
    }
    if (rows.empty()) break;
    const Rows states = transformer_.read(rows, wants_states);
    for (int row = 0; row < states.count; ++row) {
      std::vector<float>& kept = owners[row]->states;
      kept.insert(kept.end(), states[row], states[row] + model_.spec.width);
    }
  }
  return true;
}

}  // namespace lenbeam
