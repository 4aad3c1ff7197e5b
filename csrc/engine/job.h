// How callers get the results of their requests.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "engine/model.h"
#include "search/hypotheses.h"
#include "search/request.h"

namespace lenbeam {

enum class Failure { kNone, kNotANumber, kOutOfMemory, kCancelled };

struct Answer {
  Failure failure = Failure::kNone;
  int predicted_length = 0;                   // 0 if there is no head.
  std::vector<Hypothesis> hypotheses = {};    // Best first.
  std::vector<float> log_probabilities = {};  // Of a score's tokens, or of a probe's.
  std::vector<float> attention = {};          // [token][head, if apart][source position]
};

using Step = std::pair<int, float>;  // A token of a traced search, and its log-probability.

// The tickets of the jobs that have ended, for one thread to take.
class Completions {
 public:
  void add(int64_t ticket) {
    std::lock_guard lock(mutex_);
    tickets_.push_back(ticket);
    added_.notify_one();
  }

  // Empty if none comes in time.
  std::vector<int64_t> take(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    if (timeout.count()) added_.wait_for(lock, timeout, [&] { return !tickets_.empty(); });
    return std::exchange(tickets_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable added_;
  std::vector<int64_t> tickets_;
};

// Throws std::invalid_argument if the model cannot take it.
void check(const Request& request, const Model& model, const Predictor* predictor);

// Requests that were submitted together. Its first failure ends it.
class Job {
 public:
  Job(std::vector<Request> requests, const Predictor* predictor)
      : requests(std::move(requests)),
        predictor(predictor),
        results_(this->requests.size()),
        traces_(results_.size()),
        unfinished_(results_.size()),
        over_(results_.empty()) {}

  const std::vector<Request> requests;
  const Predictor* const predictor;  // It may be null.

  // Workers drop its sentences at their next step.
  void cancel() { finish(0, {Failure::kCancelled}); }
  bool over() const { return over_; }

  void finish(size_t sentence, Answer result) {
    std::lock_guard lock(mutex_);
    if (over_) return;
    results_[sentence] = std::move(result);
    if (--unfinished_ > 0 && results_[sentence].failure == Failure::kNone) return;
    over_ = true;
    changed_.notify_all();
    if (completions_) completions_->add(ticket_);
  }

  // Has the ticket added once it is over.
  void report_to(std::shared_ptr<Completions> completions, int64_t ticket) {
    std::lock_guard lock(mutex_);
    if (over_) return completions->add(ticket);
    completions_ = std::move(completions);
    ticket_ = ticket;
  }

  // Whether it is over. From then on `results` does not change.
  bool wait(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return over(); });
  }
  const std::vector<Answer>& results() const { return results_; }

  void trace(size_t sentence, Step step) {
    std::lock_guard lock(mutex_);
    traces_[sentence].push_back(step);
    changed_.notify_all();
  }

  // A sentence's steps from `first` on. It waits for some, unless the job is over.
  std::vector<Step> steps(size_t sentence, size_t first, std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    const std::vector<Step>& trace = traces_.at(sentence);
    changed_.wait_for(lock, timeout, [&] { return over() || trace.size() > first; });
    return {trace.begin() + std::min(first, trace.size()), trace.end()};
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Answer> results_;
  std::vector<std::vector<Step>> traces_;
  size_t unfinished_;
  std::atomic<bool> over_;
  std::shared_ptr<Completions> completions_;
  int64_t ticket_ = 0;
};

// One request of a job.
struct JobItem {
  std::shared_ptr<Job> job;
  size_t index;

  // Null if it is of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&job->requests[index]);
  }
  const Source& source() const {
    return *std::visit([](const auto& each) { return &each.source; }, job->requests[index]);
  }
  const Predictor* predictor() const { return as<ScoreRequest>() ? nullptr : job->predictor; }
  void finish(Answer result) const { job->finish(index, std::move(result)); }
};

}  // namespace lenbeam
