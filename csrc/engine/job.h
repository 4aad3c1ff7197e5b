// What callers hand to the engine, and how they get the results.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/hypotheses.h"

namespace lenbeam {

struct Request {
  std::vector<int> source;
  int beam;
  int n_best;  // 0 asks for the predicted length alone.
  std::vector<int> banned;
  // The length policy, for lengths from 1 to the cap. A bonus of minus infinity bans EOS.
  std::vector<float> eos_bonus, scale, offset;
  // Each bonus is lowered by length_weight * ln(target_length). A length of 0 asks the head for it.
  float length_weight = 0, target_length = 0;
};

enum class Failure { kNone, kNotANumber, kOutOfMemory, kCancelled };

struct Result {
  std::vector<Hypothesis> hypotheses;  // Best first.
  Failure failure = Failure::kNone;
  int predicted_length = 0;  // 0 if the model has no head.
};

// The sentences of one call. Its first failure ends it.
class Job {
 public:
  explicit Job(std::vector<Request> requests)
      : requests(std::move(requests)),
        results_(this->requests.size()),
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
      ended_.notify_all();
    }
  }

  // Whether it is over. From then on `results` does not change.
  bool wait(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return ended_.wait_for(lock, timeout, [&] { return over(); });
  }
  const std::vector<Result>& results() const { return results_; }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<Result> results_;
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
