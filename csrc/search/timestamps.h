// Which tokens the rules for timestamps leave to a hypothesis, before its logits are known.
// Their reference is `ban_by_timestamps` in lenbeam/backends/reference/rules.py.
#pragma once

#include <algorithm>
#include <climits>

#include "search/request.h"

namespace lenbeam {

// The vocabulary has words, then EOS and the other special tokens, and then the timestamps.
struct TimestampBans {
  int first = 0;                  // The first timestamp, or 0 if no rule applies.
  int lowest = 0, end = INT_MAX;  // Of the timestamps that are allowed.
  bool allows_words = true, allows_specials = true;
};

// `written` are the hypothesis's `count` tokens after its prefix.
inline TimestampBans timestamp_bans(const Timestamps& rules, const int* written, int count) {
  const int first = rules.first;
  if (count == 0 && rules.opening == 0) return {};
  if (count == 0) return {first, first, first + rules.opening, false, false};
  const auto is_timestamp = [&](int place) { return written[place] >= first; };
  if (is_timestamp(count - 1)) {
    const bool opened_a_segment = count == 1 || is_timestamp(count - 2);
    if (opened_a_segment) return {first, first, first};
    return {first, written[count - 1], INT_MAX, false};
  }
  for (int place = count - 1; place >= 0; --place)
    if (is_timestamp(place)) return {first, written[place] + 1};
  return {first, first};
}

}  // namespace lenbeam
