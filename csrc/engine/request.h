// The search that a caller asks for. lenbeam/backends/__init__.py and rules.py define each field.
#pragma once

#include <vector>

#include "cpu/row_summary.h"

namespace lenbeam {

enum class Stop { kOwn, kCount, kBound, kBest };

struct Rules {
  int no_repeat_ngram = 0;
  std::vector<std::vector<int>> banned_sequences;
  bool sees_start = true;
  Edits edits;
  Stop stop = Stop::kOwn;
  int finishers = 0;
  float bound_scale = 0;
  bool forced_eos = false, wary_after_forced = false, scores_forced = false, follows = false,
       attends = false, traced = false;
  float margin = 0;
  int merge = 0, rescored = 0;
};

struct Budget {
  std::vector<uint8_t> widths;  // [token]. Empty if there is no budget.
  int least = 0, most = 0;
  float cost = 0, margin = 0;
};

struct Draws {
  double temperature = 1;
  int top_k = 0;
  double top_p = 1;
  std::vector<float> uniforms;  // [step]. Empty if it does not sample.
};

struct Request {
  std::vector<int> source;
  int beam;
  int n_best;  // 0 asks for the predicted length alone.
  std::vector<int> banned;
  // The length policy, for lengths from 1 to the cap. A bonus of minus infinity bans EOS.
  std::vector<float> eos_bonus, scale, offset;
  // Each bonus is lowered by length_weight * ln(target_length). A length of 0 asks the head for it.
  float length_weight = 0, target_length = 0;
  int start = 0;
  std::vector<int> forced;
  Rules rules;
  Budget budget;
  Draws draws;
};

class Model;

// Throws std::invalid_argument if the model cannot take it.
void check(const Request& request, const Model& model);

}  // namespace lenbeam
