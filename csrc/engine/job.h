// How callers get the results of their requests.
#pragma once

#include <algorithm>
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

// The tickets of the jobs that have answers to give, for one thread to take.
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
  using Numbered = std::pair<size_t, Answer>;  // With the index of its request.

  Job(std::vector<Request> requests, const Predictor* predictor)
      : requests(std::move(requests)),
        predictor(predictor),
        answers_(this->requests.size()),
        is_answered_(answers_.size()),
        traces_(answers_.size()),
        over_(answers_.empty()) {}

  const std::vector<Request> requests;
  const Predictor* const predictor;  // It may be null.

  // Workers drop its sentences at their next step.
  void cancel() {
    std::lock_guard lock(mutex_);
    const auto open = std::find(is_answered_.begin(), is_answered_.end(), false);
    if (!over_) add(open - is_answered_.begin(), {Failure::kCancelled});
  }
  bool over() const { return over_; }

  // Only a sentence's first answer counts.
  void finish(size_t sentence, Answer answer) {
    std::lock_guard lock(mutex_);
    if (!over_ && !is_answered_[sentence]) add(sentence, std::move(answer));
  }

  // Has the ticket added once, when it has so many answers or is over.
  void report_to(std::shared_ptr<Completions> completions, int64_t ticket, size_t count) {
    std::lock_guard lock(mutex_);
    completions_ = std::move(completions);
    ticket_ = ticket;
    count_to_report_ = count;
    report_if_due();
  }

  // Whether it is over.
  bool wait(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return over(); });
  }

  // The answers are in the order in which they came, and never change. A failure is the last.
  size_t answer_count() const { return count_; }
  const Numbered& answer(size_t place) const { return answers_[place]; }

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
  void add(size_t sentence, Answer answer) {
    const bool has_failed = answer.failure != Failure::kNone;
    answers_[count_] = {sentence, std::move(answer)};
    is_answered_[sentence] = true;
    if (++count_ == answers_.size() || has_failed) {
      over_ = true;
      changed_.notify_all();
    }
    report_if_due();
  }

  void report_if_due() {
    if (completions_ && (over_ || count_ >= count_to_report_))
      std::exchange(completions_, nullptr)->add(ticket_);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Numbered> answers_;
  std::atomic<size_t> count_ = 0;  // Of those that have come.
  std::vector<bool> is_answered_;
  std::vector<std::vector<Step>> traces_;
  std::atomic<bool> over_;
  std::shared_ptr<Completions> completions_;
  int64_t ticket_ = 0;
  size_t count_to_report_ = 0;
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
