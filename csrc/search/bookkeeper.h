// What the rules do to one sentence's search: which tokens a row may write, which candidates
// finish, which live on, and when to stop. The CPU engine and the CUDA kernels both run this.
// Its reference is `beam_search` in lenbeam/backends/reference/search.py.
//
// It calls no library and owns no memory, so that device code can compile it.
#pragma once

#include <cmath>

#include "search/beam.h"
#include "search/rules.h"

namespace lenbeam {

constexpr int kNoToken = -1;
constexpr float kSpoiltScore = -1e10f;

// The most tokens that a row offers, apart from EOS.
constexpr int most_choices(int beam) { return beam > kBudgetChoices ? beam : kBudgetChoices; }

struct Bookkeeper {
  const Rules& rules;
  Beam& beam;
  Link* links;                                             // [step][hypothesis]
  const float *eos_bonuses, *scales, *offsets, *uniforms;  // [step]
  const int* prefix;
  const PhraseToken* phrases;
  const uint8_t* widths;  // [token]
  int eos;

  constexpr float eos_bonus() const { return eos_bonuses[beam.length] - rules.length_term; }
  constexpr bool bans_eos() const { return eos_bonuses[beam.length] == -INFINITY; }

  constexpr int forced_token() const {
    if (rules.forced_eos && beam.length + 1 == beam.cap) return eos;
    return beam.length < rules.prefix_size ? prefix[beam.length] : kNoToken;
  }

  // Its best so many tokens, and EOS, are all that a row can add to the beam.
  constexpr int choices() const { return rules.has_budget ? most_choices(beam.size) : beam.size; }

  constexpr bool reads_history() const {
    return rules.no_repeat_ngram || rules.phrase_tokens || rules.repetition_penalty != 1;
  }

  // In these two, `history` gives a hypothesis's token at a position, with the start token at 0.
  // Each of `threads` callers, by its number, gets a share of the tokens.
  template <class History, class Visit>
  constexpr void each_penalized(History history, int thread, int threads, Visit visit) const {
    if (rules.repetition_penalty == 1) return;
    for (int at = rules.unseen + thread; at <= beam.length; at += threads) visit(history(at));
  }

  template <class History, class Visit>
  constexpr void each_banned(History history, int thread, int threads, Visit visit) const {
    const int first = rules.unseen, next = beam.length + 1;
    // Bans the token at `last` if the history ends with the `size - 1` before it.
    const auto try_ban = [&](auto token_at, int last, int size) {
      if (size < 1 || size - 1 > next - first) return;
      for (int back = 1; back < size; ++back)
        if (token_at(last - back) != history(next - back)) return;
      visit(token_at(last));
    };
    for (int last = thread; last < rules.phrase_tokens; last += threads) {
      const PhraseToken each = phrases[last];
      if (each.size == kAtStart && beam.length == rules.prefix_size) visit(each.token);
      try_ban([&](int at) { return phrases[at].token; }, last, each.size);
    }
    const int size = rules.no_repeat_ngram;
    if (size < 1 || size > next) return;
    for (int last = first + size - 1 + thread; last < next; last += threads)
      try_ban(history, last, size);
  }

  // Under a budget. False if the candidate breaks it.
  constexpr bool charge(Candidate& candidate) const {
    const int width = widths[candidate.token];
    const int total = beam.characters[candidate.hypothesis] + width;
    candidate.score -= rules.cost * width;
    return total <= rules.most && (candidate.token != eos || total >= rules.least);
  }

  // Takes one step on the rows' candidates, best first. It leaves those that it kept at the front,
  // and gives their number.
  constexpr int advance(Candidate* candidates, int count) const {
    if (rules.has_budget && forced_token() == kNoToken) count = vary_lengths(candidates, count);
    if (count > 2 * beam.size) count = 2 * beam.size;
    const int step = beam.length, ending = step < rules.prefix_size ? kNoToken : eos;
    if (rules.margin) count = prune(candidates, count, ending);
    extend(candidates, admit(candidates, count, ending), ending);
    if (rules.has_budget) count_characters(step);
    stop(step);
    if (rules.margin && beam.live) drop_hopeless();
    return count;
  }

  // For the hypotheses that lived on after that step.
  constexpr void count_characters(int step) const {
    const Link* from = links + step * beam.size;
    int counts[kMaxBeam] = {};
    for (int i = 0; i < beam.live; ++i)
      counts[i] = beam.characters[from[i].parent] + widths[from[i].token];
    for (int i = 0; i < beam.live; ++i) beam.characters[i] = counts[i];
  }

 private:
  constexpr int vary_lengths(Candidate* candidates, int count) const {
    int kept = 0;
    for (int rank = 0; rank < count && kept < 2 * beam.size; ++rank) {
      const Candidate each = candidates[rank];
      if (each.score < candidates[0].score - rules.budget_margin) break;
      bool has_twin = false;
      for (int i = 0; i < kept && !has_twin; ++i)
        has_twin = candidates[i].token == each.token &&
                   beam.characters[candidates[i].hypothesis] == beam.characters[each.hypothesis];
      if (!has_twin) candidates[kept++] = each;
    }
    return kept;
  }

  constexpr bool end_alike(int one, int other, int tokens) const {
    for (int step = beam.length - 1; step >= 0 && step >= beam.length - tokens; --step) {
      const Link a = links[step * beam.size + one], b = links[step * beam.size + other];
      if (a.token != b.token) return false;
      one = a.parent;
      other = b.parent;
    }
    return true;
  }

  constexpr int prune(Candidate* candidates, int count, int ending) const {
    float best = -INFINITY;
    int kept = 0;
    for (int rank = 0; rank < count; ++rank) {
      const Candidate each = candidates[rank];
      if (each.token != ending && each.score > best) best = each.score;
      if (each.score < best - rules.margin) break;
      bool is_wanted = each.token != ending || rank < beam.size;
      for (int i = 0; i < kept && is_wanted && rules.merge && each.token != ending; ++i)
        is_wanted = candidates[i].token != each.token ||
                    !end_alike(candidates[i].hypothesis, each.hypothesis, rules.merge - 1);
      if (is_wanted) candidates[kept++] = each;
    }
    return kept;
  }

  // How many of the candidates the rule for stopping lets in.
  constexpr int admit(Candidate* candidates, int count, int ending) const {
    int most = rules.narrows ? beam.size - beam.finished_count : count;
    if (rules.stop != Stop::kOwn) {
      most = beam.length + 1 == beam.cap ? beam.size : count;
      if (count && candidates[0].token == ending) beam.best_ended = true;
      if (rules.demotes_eos && beam.length == rules.prefix_size)
        for (Candidate* each = candidates + 1; each < candidates + count; ++each)
          if (each->token == ending) *each = {kSpoiltScore, each->hypothesis, 0};
    }
    return count < most ? count : most;
  }

  constexpr void extend(const Candidate* candidates, int count, int ending) const {
    const bool is_free = forced_token() == kNoToken;
    const float bonus = is_free ? eos_bonus() : 0;
    const int step = beam.length++;
    float costs[kMaxBeam] = {};
    beam.live = 0;
    for (int rank = 0; rank < count && beam.live < beam.size; ++rank) {
      const Candidate each = candidates[rank];
      float cost = beam.costs[each.hypothesis];
      if (is_free && rules.has_budget) cost += rules.cost * widths[each.token];
      if (each.token != ending) {
        beam.sums[beam.live] = each.score;
        costs[beam.live] = cost;
        links[step * beam.size + beam.live++] = {each.hypothesis, each.token};
      } else if (rank < beam.size) {
        const float score = each.score * scales[step] + offsets[step];
        const float plain = each.score - bonus + cost;
        beam.finished[beam.finished_count++] = {score, plain, step, each.hypothesis, false};
      }
    }
    for (int i = 0; i < beam.live; ++i) beam.costs[i] = costs[i];
  }

  constexpr void stop(int step) const {
    if (rules.stop == Stop::kOwn && beam.finished_count >= beam.size) beam.live = 0;
    if (beam.length >= beam.cap) {
      for (int i = 0; i < beam.live; ++i) {
        const float score = beam.sums[i] * scales[step] + offsets[step];
        const float plain = beam.sums[i] + beam.costs[i];
        beam.finished[beam.finished_count++] = {score, plain, beam.length, i, true};
      }
      beam.live = 0;
    } else if (rules.stop != Stop::kOwn && beam.finished_count >= rules.finishers) {
      beam.sort_finished();
      beam.finished_count = rules.finishers;
      const float hope = beam.sums[0] * (rules.bound_scale ? rules.bound_scale : scales[step]);
      if (rules.stop == Stop::kCount || (rules.stop == Stop::kBest && beam.best_ended) ||
          (rules.stop == Stop::kBound && hope <= beam.finished[rules.finishers - 1].score))
        beam.live = 0;
    }
  }

  constexpr void drop_hopeless() const {
    const float bonus = eos_bonus(), scale = scales[beam.length], offset = offsets[beam.length];
    for (int i = 0; i < beam.finished_count; ++i)
      while (beam.live &&
             (beam.sums[beam.live - 1] + bonus) * scale + offset <= beam.finished[i].score)
        --beam.live;
  }
};

}  // namespace lenbeam
