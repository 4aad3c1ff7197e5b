// The nodes that each row of a step attends to, and the order in which to fetch them from memory.
#pragma once

#include "cpu/kernels.h"
#include "engine/cache.h"

namespace lenbeam {

class Ancestry {
 public:
  void clear() {
    all_.clear();
    fresh_.clear();
    starts_ = {0};
  }

  void add_row(const Node* node) {
    const size_t first = all_.size(), before = starts_.size() > 1 ? starts_.end()[-2] : 0;
    for (; node; node = node->parent) all_.push_back(node->data);
    std::reverse(all_.begin() + first, all_.end());
    starts_.push_back(all_.size());
    const auto row = all_.begin() + first;
    fresh_.insert(fresh_.end(), std::mismatch(row, all_.end(), all_.begin() + before, row).first,
                  all_.end());
  }

  size_t size() const { return all_.size(); }
  // From position 0.
  Nodes of(int row) const { return {&all_[starts_[row]], int(starts_[row + 1] - starts_[row])}; }

  // The row's share of the fetching, in proportion to its work.
  Nodes ahead_of(int row) const {
    const auto place = [&](int row) {
      return std::min(kLead + starts_[row] * fresh_.size() / size(), fresh_.size());
    };
    const size_t first = row ? place(row) : 0;
    return {fresh_.data() + first, int(place(row + 1) - first)};
  }

 private:
  static constexpr size_t kLead = 64;  // About what a long sentence's first row needs at once.

  std::vector<uint8_t*> all_;    // One row after another.
  std::vector<uint8_t*> fresh_;  // Without those that a row shares with the row before it.
  std::vector<size_t> starts_;
};

}  // namespace lenbeam
