#include "search/row_summary.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace lenbeam {

// The running maximum starts finite, so that a logit of minus infinity never gives inf - inf.
constexpr float kNoLogit = -FLT_MAX;

constexpr auto kBeforeToken = [](const auto& entry, int token) { return entry.token < token; };

namespace {

// Beside the largest, thousands of terms so far below it would change no sum of floats.
constexpr float kNegligible = 25;

float largest_of(const float* logits, size_t count, float top) {
  for (size_t i = 0; i < count; ++i) top = std::max(top, logits[i]);
  return top;
}

// NaN is passed on.
float sum_of_exponentials(const float* logits, size_t count, float top) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i)
    if (!(logits[i] < top - kNegligible)) sum += std::exp(logits[i] - top);
  return sum;
}

}  // namespace

void RowSummary::reset(int keep, int eos, const std::vector<int>& banned, Edits edits) {
  std::fill_n(sums, 2 * kLanes, 0.0f);
  max = threshold = kNoLogit;
  shift = 0;
  edits_ = edits;
  eos_ = eos;
  keep_ = keep;
  size_ = seen_ = 0;
  all_.clear();
  marked_.clear();
  timestamps_ = {};
  tail_.clear();
  for (int token : banned) mark(token, Mark::kBanned);
  mark(eos, Mark::kWatched);
  if (ends)
    for (int token : *ends) mark(token, Mark::kWatched);
}

void RowSummary::mark(int token, Mark mark) {
  const auto place = std::lower_bound(marked_.begin(), marked_.end(), token, kBeforeToken);
  if (place != marked_.end() && place->token == token)
    place->mark = std::min(place->mark, mark);
  else
    marked_.insert(place, {{-INFINITY, token}, mark});
  next_marked = marked_.front().token;
}

void RowSummary::ban_timestamps(const TimestampBans& bans) { timestamps_ = bans; }

void RowSummary::inspect(float* logits, int first_token, int count) {
  for (; seen_ < marked_.size() && marked_[seen_].token < first_token + count; ++seen_)
    std::swap(marked_[seen_].logit, logits[marked_[seen_].token - first_token]);
  next_marked = seen_ < marked_.size() ? marked_[seen_].token : -1;
  if (const int end = first_token + count; timestamps_.first && end > eos_) {
    const int words = std::max(eos_ - first_token, 0);
    tail_.insert(tail_.end(), logits + words, logits + count);
    std::fill(logits + words, logits + count, -INFINITY);
    count = words;
    next_marked = end;
  }

  const float old_max = max;
  for (int i = 0; i < count; ++i) {
    const float logit = logits[i];
    if (!(logit > threshold)) continue;
    max = std::max(max, logit);
    if (keep_ == kKeepAll) {
      all_.push_back({logit, first_token + i});
      continue;
    }
    // Tokens arrive in rising order, so an equal logit goes behind the lower token.
    int place = size_ < keep_ ? size_++ : keep_ - 1;
    for (; place > 0 && best_[place - 1].logit < logit; --place) best_[place] = best_[place - 1];
    best_[place] = {logit, first_token + i};
    if (size_ == keep_) threshold = best_[keep_ - 1].logit;
  }
  if (max > old_max) {
    const float rescale = std::exp(old_max - max);
    for (float& sum : sums) sum *= rescale;
  }
}

void RowSummary::take_few(const std::vector<int>& tokens, float* logits) {
  for (size_t i = 0; i < tokens.size(); ++i) {
    while (seen_ < marked_.size() && marked_[seen_].token < tokens[i]) ++seen_;
    inspect(logits + i, tokens[i], 1);
  }
  for (size_t i = 0; i < tokens.size(); ++i) sums[0] += std::exp(logits[i] - max);
}

void RowSummary::take_many(const std::vector<int>& tokens, float* logits,
                           void (*kernel)(const float*, int, RowSummary&)) {
  for (Marked& entry : marked_) {
    const auto place = std::lower_bound(tokens.begin(), tokens.end(), entry.token);
    if (place != tokens.end() && *place == entry.token)
      std::swap(entry.logit, logits[place - tokens.begin()]);
  }
  seen_ = marked_.size();
  next_marked = -1;
  kernel(logits, tokens.size(), *this);
  for (int i = 0; i < size_; ++i) best_[i].token = tokens[best_[i].token];
  for (Entry& entry : all_) entry.token = tokens[entry.token];
}

void RowSummary::swap_ends() {
  const auto logit = [&](int token) -> float& {
    return std::lower_bound(marked_.begin(), marked_.end(), token, kBeforeToken)->logit;
  };
  likeliest_end = ends->front();
  for (int token : *ends)
    if (logit(token) > logit(likeliest_end)) likeliest_end = token;
  std::swap(logit(ends->front()), logit(likeliest_end));
}

bool RowSummary::finish() {
  if (ends) swap_ends();
  if (edits_.on_logits) {
    edit(shift);
    return normalize();
  }
  if (!normalize()) return false;
  edit(0);
  return !edits_.renormalize || normalize();
}

void RowSummary::edit(float dropped) {
  const float penalty = edits_.repetition_penalty;
  for (Marked& entry : marked_) {
    const float whole = entry.logit + dropped;
    if (entry.mark == Mark::kBanned) entry.logit = -INFINITY;
    if (entry.mark == Mark::kPenalized)
      entry.logit = (whole < 0 ? whole * penalty : whole / penalty) - dropped;
  }
  if (timestamps_.first) apply_timestamp_bans();
}

void RowSummary::apply_timestamp_bans() {
  const auto& [first, lowest, end, allows_words, allows_specials] = timestamps_;
  ban_tail(first, lowest);
  ban_tail(end, INT_MAX);
  if (!allows_words) ban_words();
  if (!allows_specials) ban_tail(eos_, first);

  const size_t specials = first - eos_, count = tail_.size() - specials;
  float best_text = largest_of(tail_.data(), specials, max);
  float top = largest_of(&tail_[specials], count, kNoLogit);
  for (const Marked& entry : marked_) {
    float& best = entry.token < first ? best_text : top;
    best = std::max(best, entry.logit);
  }
  float total = sum_of_exponentials(&tail_[specials], count, top);
  for (const Marked& entry : marked_)
    if (entry.token >= first) total += std::exp(entry.logit - top);
  if (top + std::log(total) > best_text) {
    ban_words();
    ban_tail(eos_, first);
  }
}

void RowSummary::ban_tail(int first, int end) {
  const auto place = [&](int token) { return std::min<size_t>(token - eos_, tail_.size()); };
  std::fill(tail_.begin() + place(first), tail_.begin() + place(end), -INFINITY);
  for (Marked& entry : marked_)
    if (entry.token >= first && entry.token < end) entry.logit = -INFINITY;
}

void RowSummary::ban_words() {
  for (float& sum : sums) sum *= 0;  // Which keeps a NaN.
  max = kNoLogit;
  size_ = 0;
  all_.clear();
  for (Marked& entry : marked_)
    if (entry.token < eos_) entry.logit = -INFINITY;
}

bool RowSummary::normalize() {
  float top = largest_of(tail_.data(), tail_.size(), max);
  for (const Marked& entry : marked_) top = std::max(top, entry.logit);
  float total = std::accumulate(sums, sums + 2 * kLanes, 0.0f) * std::exp(max - top);
  for (const Marked& entry : marked_) total += std::exp(entry.logit - top);
  total += sum_of_exponentials(tail_.data(), tail_.size(), top);
  const float log_total = std::log(total);
  const auto lower = [&](float& logit) { logit = logit - top - log_total; };
  lower(max);
  for (int i = 0; i < size_; ++i) lower(best_[i].logit);
  for (Entry& entry : all_) lower(entry.logit);
  for (Marked& entry : marked_) lower(entry.logit);
  for (float& logit : tail_) lower(logit);
  return top > kNoLogit && std::isfinite(log_total);
}

float RowSummary::log_probability(int token) const {
  return std::lower_bound(marked_.begin(), marked_.end(), token, kBeforeToken)->logit;
}

void RowSummary::append_candidates(int hypothesis, float sum, float eos_bonus,
                                   std::vector<Candidate>& candidates) const {
  const auto append = [&](const Entry& entry) {
    const float total = sum + entry.logit + (entry.token == eos_ ? eos_bonus : 0);
    if (total > -INFINITY) candidates.push_back({total, hypothesis, entry.token});
  };
  std::for_each(best_, best_ + size_, append);
  std::for_each(all_.begin(), all_.end(), append);
  std::for_each(marked_.begin(), marked_.end(), append);
  const bool is_full = keep_ != kKeepAll && size_ == keep_;
  const float worst = is_full ? best_[keep_ - 1].logit : -INFINITY;
  for (size_t i = 0; i < tail_.size(); ++i)
    if (tail_[i] > worst) append({tail_[i], eos_ + int(i)});
}

bool select_candidates(RowSummary* rows, const float* sums, int count, int beam, float eos_bonus,
                       std::vector<Candidate>& candidates) {
  candidates.clear();
  for (int row = 0; row < count; ++row) {
    if (!rows[row].finish()) return false;
    rows[row].append_candidates(row, sums[row], eos_bonus, candidates);
  }
  const size_t keep = std::min<size_t>(2 * beam, candidates.size());
  std::partial_sort(candidates.begin(), candidates.begin() + keep, candidates.end(), ranks_before);
  candidates.resize(keep);
  return true;
}

}  // namespace lenbeam
