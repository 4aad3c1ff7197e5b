// What a caller can ask for. lenbeam/backends/requests.py defines each field, under the same name.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

// Lists a struct's fields and their names, for code that fills any such struct.
#define LENBEAM_FIELDS(...)           \
  template <class Visit>              \
  void fields(Visit visit) {          \
    visit(#__VA_ARGS__, __VA_ARGS__); \
  }

namespace lenbeam {

class Encoding;

// lenbeam/backends/sources.py defines these.
struct Audio {
  std::vector<float> features;  // [frame][mel bin]
  std::vector<int> positions;
  std::vector<float> counts;
  std::shared_ptr<Encoding> encoding;
  LENBEAM_FIELDS(features, positions, counts, encoding)
};

// It has either tokens or audio.
struct Source {
  std::vector<int> tokens;
  Audio audio;
  int expected_length = 0;
  int shared = 0;  // Of a prompt's first tokens.
  LENBEAM_FIELDS(tokens, audio, expected_length, shared)

  size_t size() const { return tokens.size() + audio.positions.size(); }
};

struct Tables {
  std::vector<float> eos_bonus, scale, offset;  // For lengths from 1 to the cap.
  float length_weight = 0;
  LENBEAM_FIELDS(eos_bonus, scale, offset, length_weight)
};

struct Prefix {
  std::vector<int> tokens;
  bool scored = false, demotes_eos = false;
  LENBEAM_FIELDS(tokens, scored, demotes_eos)
};

struct Bans {
  std::vector<int> tokens;
  int no_repeat_ngram = 0;
  std::vector<std::vector<int>> sequences;
  float repetition_penalty = 1;
  int unseen = 0;
  bool on_logits = false, renormalize = false;
  std::vector<int> at_start;
  LENBEAM_FIELDS(tokens, no_repeat_ngram, sequences, repetition_penalty, unseen, on_logits,
                 renormalize, at_start)
};

struct Timestamps {
  int first = 0;  // 0 if the search has no such rules.
  int opening = 0;
  LENBEAM_FIELDS(first, opening)
};

struct Probe {
  int step = 0;
  std::vector<int> tokens;  // Empty if there is no probe.
  LENBEAM_FIELDS(step, tokens)
};

enum class Stop { kOwn, kCount, kBound, kBest };

struct Stopping {
  Stop rule = Stop::kOwn;
  int finishers = 0;
  float bound_scale = 0;
  bool forced_eos = false, narrows = false;
  LENBEAM_FIELDS(rule, finishers, bound_scale, forced_eos, narrows)
};

struct Pruning {
  float margin = 0;
  int merge = 0, rescored = 0;
  bool listed = false;
  LENBEAM_FIELDS(margin, merge, rescored, listed)
};

constexpr int kBudgetChoices = 16;

struct Budget {
  std::vector<uint8_t> widths;  // [token]. Empty if there is no budget.
  int least = 0, most = 0;
  float cost = 0, margin = 0;
  LENBEAM_FIELDS(widths, least, most, cost, margin)
};

struct Countdown {
  std::vector<uint8_t> widths;  // [token]. Empty if any length will do.
  float least = 0, most = 0, scale = 1;
  bool relative = false;
  LENBEAM_FIELDS(widths, least, most, scale, relative)
};

struct Draws {
  double temperature = 1;
  int top_k = 0;
  double top_p = 1;
  std::vector<float> uniforms;  // [step]. Empty if it does not sample.
  LENBEAM_FIELDS(temperature, top_k, top_p, uniforms)
};

struct SearchRequest {
  Source source;
  int start = 0;
  Tables tables;
  int beam = 1, n_best = 1;
  float target_length = 0;  // 0 asks the head for it.
  Prefix prefix;
  Bans bans;
  Stopping stopping;
  Pruning pruning;
  Budget budget;
  Countdown countdown;
  Draws draws;
  bool traced = false;
  std::vector<int> heads;
  Timestamps timestamps;
  Probe probe;
  LENBEAM_FIELDS(source, start, tables, beam, n_best, target_length, prefix, bans, stopping,
                 pruning, budget, countdown, draws, traced, heads, timestamps, probe)
};

struct ScoreRequest {
  Source source;
  int start = 0;
  std::vector<int> target, banned;
  bool attends = false;
  std::vector<int> heads;
  bool apart = false;
  LENBEAM_FIELDS(source, start, target, banned, attends, heads, apart)
};

struct LengthRequest {
  Source source;
  LENBEAM_FIELDS(source)
};

using Request = std::variant<SearchRequest, ScoreRequest, LengthRequest>;

}  // namespace lenbeam
