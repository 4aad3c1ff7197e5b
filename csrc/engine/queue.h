// The sentences that wait for a batch. The oldest job and the smallest take turns, so that neither
// kind can hold the other up.
#pragma once

#include <list>

#include "engine/job.h"

namespace lenbeam {

class Queue {
 public:
  size_t size() const { return size_; }

  void add(const std::shared_ptr<Job>& job) {
    std::vector<JobItem> items;
    for (size_t index = job->requests.size(); index-- > 0;) items.push_back({job, index});
    // The longest goes first, from the back: the short ones then fill the batches while it ends.
    std::stable_sort(items.begin(), items.end(), [](const JobItem& a, const JobItem& b) {
      return a.source().size() < b.source().size();
    });
    if (items.empty()) return;
    jobs_.push_back(std::move(items));
    size_ += job->requests.size();
  }

  // The next item, which `pop` takes out. The queue must not be empty.
  const JobItem& peek() {
    next_ = jobs_.begin();
    if (is_smallests_turn_)
      for (auto each = next_; each != jobs_.end() && next_->size() > 1; ++each)
        if (each->size() < next_->size()) next_ = each;
    return next_->back();
  }

  void pop() {
    is_smallests_turn_ = !is_smallests_turn_;
    --size_;
    next_->pop_back();
    if (next_->empty()) jobs_.erase(next_);
  }

 private:
  std::list<std::vector<JobItem>> jobs_;
  std::list<std::vector<JobItem>>::iterator next_;
  size_t size_ = 0;
  bool is_smallests_turn_ = false;
};

}  // namespace lenbeam
