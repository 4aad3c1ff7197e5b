#include "cpu/ranking.h"

#include <cfloat>
#include <utility>

#include "cpu/buffer.h"

namespace lenbeam {

void Ranking::reset(int keep) {
  threshold = -FLT_MAX;
  keep_ = keep;
  size_ = 0;
  entries_.resize(2 * keep + kMaxLanes);
}

void Ranking::add(const float* logits, int first_token, int count) {
  for (int i = 0; i < count; ++i) {
    entries_[size_] = {logits[i], first_token + i};
    size_ += logits[i] > threshold;
  }
  if (size_ >= 2 * keep_) cut();
}

// std::nth_element, but partitioning without a branch: half of those would be mispredicted.
void Ranking::cut() {
  if (size_ <= keep_) return;
  for (int first = 0, last = size_ - 1; first < last;) {
    std::swap(entries_[(first + last) / 2], entries_[last]);
    const Entry pivot = entries_[last];
    int place = first;
    for (int i = first; i < last; ++i) {
      const Entry entry = entries_[i];
      entries_[i] = entries_[place];
      entries_[place] = entry;
      place += (entry.logit > pivot.logit) |
               ((entry.logit == pivot.logit) & (entry.token < pivot.token));
    }
    std::swap(entries_[place], entries_[last]);
    if (place >= keep_ - 1) last = place - 1;
    if (place <= keep_ - 1) first = place + 1;
  }
  size_ = keep_;
  threshold = entries_[keep_ - 1].logit;
}

void Ranking::append_best(std::vector<int>& tokens) {
  cut();
  for (int i = 0; i < size_; ++i) tokens.push_back(entries_[i].token);
}

}  // namespace lenbeam
