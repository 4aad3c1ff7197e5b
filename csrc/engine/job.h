// How callers get the results of their requests.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/hypotheses.h"
#include "engine/request.h"

namespace lenbeam {

enum class Failure { kNone, kNotANumber, kOutOfMemory, kCancelled };

struct Result {
  std::vector<Hypothesis> hypotheses;  // Best first.
  Failure failure = Failure::kNone;
  int predicted_length = 0;  // 0 if the model has no head.
  // Only for a request that follows its forced tokens.
  std::vector<float> log_probabilities = {};
  std::vector<float> attention = {};  // [token][source position]
};

// One token of a traced search.
struct Step {
  int token;
  float log_probability;
};

// The sentences of one call. Its first failure ends it.
class Job {
 public:
  explicit Job(std::vector<Request> requests)
      : requests(std::move(requests)),
        results_(this->requests.size()),
        traces_(results_.size()),
        unfinished_(results_.size()),
        over_(results_.empty()) {}

  const std::vector<Request> requests;

  // Workers drop its sentences at their next step.
  void cancel() {
    if (!requests.empty()) finish(0, {{}, Failure::kCancelled});
  }
  bool over() const { return over_; }

  void finish(size_t sentence, Result result) {
    std::lock_guard lock(mutex_);
    if (over_) return;
    results_[sentence] = std::move(result);
    if (--unfinished_ == 0 || results_[sentence].failure != Failure::kNone) {
      over_ = true;
      changed_.notify_all();
    }
  }

  // Whether it is over. From then on `results` does not change.
  bool wait(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return over(); });
  }
  const std::vector<Result>& results() const { return results_; }

  void trace(size_t sentence, Step step) {
    std::lock_guard lock(mutex_);
    traces_[sentence].push_back(step);
    changed_.notify_all();
  }

  // A sentence's steps from `first` on. It waits for some, unless the job is over.
  std::vector<Step> steps(size_t sentence, size_t first, std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    const std::vector<Step>& trace = traces_[sentence];
    changed_.wait_for(lock, timeout, [&] { return over() || trace.size() > first; });
    return {trace.begin() + std::min(first, trace.size()), trace.end()};
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Result> results_;
  std::vector<std::vector<Step>> traces_;
  size_t unfinished_;
  std::atomic<bool> over_;
};

// One sentence of a job.
struct Task {
  std::shared_ptr<Job> job;
  size_t index;

  const Request& request() const { return job->requests[index]; }
  void finish(Result result) const { job->finish(index, std::move(result)); }
};

}  // namespace lenbeam
