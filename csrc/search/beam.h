// What one sentence's search remembers. It has no pointers, so it can live in a tensor.
#pragma once

namespace lenbeam {

constexpr int kMaxBeam = 64;

// A live hypothesis and one more token.
struct Candidate {
  float score;
  int hypothesis;
  int token;
};

// Ties go to the lower hypothesis, then to the lower token.
constexpr bool ranks_before(const Candidate& a, const Candidate& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.hypothesis != b.hypothesis ? a.hypothesis < b.hypothesis : a.token < b.token;
}

// How a live hypothesis came from one of the step before.
struct Link {
  int parent;
  int token;
};

// It consists of the `tokens` tokens of what was then live hypothesis `last`, and EOS unless
// capped.
struct Finished {
  float score;
  float log_probability;  // The model's own, with no length policy and no budget's costs.
  int tokens;
  int last;
  int capped;  // Not bool, so that Python and Triton can read every field as a 32-bit word.
};

struct Beam {
  int size;
  int cap;
  int length = 0;  // Steps taken, and so the tokens in each live hypothesis.
  int live = 1;    // 0 once the search is over.
  int finished_count = 0;
  int failed = false;             // Whether some logits gave no distribution.
  int best_ended = false;         // Whether EOS has ever been the best candidate.
  float sums[kMaxBeam] = {};      // Each live hypothesis's log-probability, less its costs.
  int characters[kMaxBeam] = {};  // Of each, under a budget.
  float costs[kMaxBeam] = {};     // What the budget has taken for those.
  // Up to kMaxBeam from earlier steps, and the last step ends at most `size` more; or it ends too
  // few to stop, and the cap adds the live ones.
  Finished finished[2 * kMaxBeam] = {};

  // Best first, and of equal ones the earlier.
  constexpr void sort_finished() {
    for (int i = 1; i < finished_count; ++i) {
      const Finished each = finished[i];
      int place = i;
      for (; place > 0 && finished[place - 1].score < each.score; --place)
        finished[place] = finished[place - 1];
      finished[place] = each;
    }
  }
};

}  // namespace lenbeam
