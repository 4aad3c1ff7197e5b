// All that the search keeps of a row of logits, and how rows become a sentence's candidates.
#pragma once

#include <cstddef>
#include <vector>

#include "search/beam.h"
#include "search/timestamps.h"

namespace lenbeam {

// Why a token's logit is set aside, whatever its rank. Of two marks on one token, the first holds.
enum class Mark { kBanned, kPenalized, kWatched };

// What the marks do. `Bans` in lenbeam/backends/requests.py defines these.
struct Edits {
  float repetition_penalty = 1;
  bool on_logits = false;
  bool renormalize = false;
};

// The scalar half of the fused step; cpu/kernels/search_step.h is the vector half.
class RowSummary {
 public:
  static constexpr int kMostKept = 2 * kMaxBeam;
  static constexpr int kLanes = 16;   // Floats in the widest vector.
  static constexpr int kKeepAll = 0;  // For sampling. Every block then takes the scalar path.

  // Starts a row that keeps its `keep` best tokens, apart from the marked ones.
  void reset(int keep, int eos, const std::vector<int>& banned, Edits edits = {});
  // Starts a row that is asked only for one token's probability among those that are not banned.
  void reset_for(int token, const std::vector<int>& banned) {
    reset(1, token, banned, {1, /*on_logits=*/true});
  }
  // Between `reset` and the first logits.
  void mark(int token, Mark mark);
  // So is this. Whether text is allowed depends on the timestamps' sum, which is known only at the
  // row's end. So the tail of the row, from EOS on, is set aside and has a log-sum-exp of its own.
  void ban_timestamps(const TimestampBans& bans);

  // Looks at `count` logits one by one, takes the marked ones out, and may raise `max` and
  // `threshold`. The kernel calls it for the few blocks with a mark or a logit above `threshold`.
  void inspect(float* logits, int first_token, int count);

  // In place of the kernel: the logits of some tokens, in rising order. The rest have no chance.
  void take_few(const std::vector<int>& tokens, float* logits);
  // The same for hundreds, which the kernel then takes as if they were a whole vocabulary.
  void take_many(const std::vector<int>& tokens, float* logits,
                 void (*kernel)(const float*, int, RowSummary&));

  // Turns what was kept into log-probabilities. False if the logits give no distribution.
  bool finish();

  // After `finish`, for a marked token.
  float log_probability(int token) const;
  // After `finish`, for a hypothesis whose log-probability so far is `sum`.
  void append_candidates(int hypothesis, float sum, float eos_bonus,
                         std::vector<Candidate>& candidates) const;

  // A penalty on a logit depends on its sign, and so on what packing took from all the logits.
  bool needs_shift() const { return edits_.on_logits && edits_.repetition_penalty != 1; }
  float shift;

  // Null, or EOS and the other tokens that end a target. The likeliest swaps its logit with EOS.
  const std::vector<int>* ends = nullptr;
  int likeliest_end;  // After `finish`.

  // Of exp(logit - max), a lane each. Inspected blocks have the second half to themselves: added to
  // their large terms, thousands of tiny ones would round to nothing.
  alignas(kLanes * sizeof(float)) float sums[2 * kLanes];
  float max;
  float threshold;  // What a logit must pass to be kept. Never above `max`.
  int next_marked;  // The next token that is marked or in the tail, or -1.

 private:
  struct Entry {
    float logit;
    int token;
  };
  struct Marked : Entry {
    Mark mark;
  };

  void swap_ends();
  void edit(float dropped);
  void apply_timestamp_bans();
  void ban_tail(int first, int end);
  void ban_words();
  bool normalize();

  Edits edits_;
  int eos_, keep_, size_;
  size_t seen_;
  std::vector<Marked> marked_;  // By rising token.
  Entry best_[kMostKept];
  std::vector<Entry> all_;
  TimestampBans timestamps_;
  std::vector<float> tail_;  // [token - EOS], with minus infinity for the marked ones.
};

// Replaces `candidates` with the best 2 * beam of one sentence's rows, best first. An `eos_bonus`
// of minus infinity bans EOS. Returns false if some row's logits give no distribution.
bool select_candidates(RowSummary* rows, const float* sums, int count, int beam, float eos_bonus,
                       std::vector<Candidate>& candidates);

}  // namespace lenbeam
