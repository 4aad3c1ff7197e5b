// The sentences that wait for a batch. Their jobs take turns, a sentence at a time.
#pragma once

#include "engine/job.h"
#include "engine/turns.h"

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
    const int64_t number = added_++;
    jobs_[number] = std::move(items);
    turns_.set(number, job->requests.size());
    size_ += job->requests.size();
  }

  // The next item, which `pop` takes out. The queue must not be empty.
  const JobItem& peek() const { return jobs_.at(*turns_.current()).back(); }

  void pop() {
    const int64_t number = *turns_.current();
    std::vector<JobItem>& items = jobs_.at(number);
    items.pop_back();
    --size_;
    turns_.end_turn();
    if (!items.empty()) return turns_.set(number, items.size());
    turns_.remove(number);
    jobs_.erase(number);
  }

 private:
  std::map<int64_t, std::vector<JobItem>> jobs_;  // By their numbers.
  Turns turns_;
  int64_t added_ = 0;
  size_t size_ = 0;
};

}  // namespace lenbeam
