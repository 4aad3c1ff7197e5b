// One queue of sentences, and a worker for each core that keeps its own batch full from it.
// Workers share nothing but the queue and the weights, so none ever waits for another.
#pragma once

#include <deque>
#include <thread>

#include "engine/batch.h"

namespace lenbeam {

class Scheduler {
 public:
  Scheduler(const Model& model, int threads);
  // Cancels what is unfinished.
  ~Scheduler() { stop(); }

  // From any thread. Throws std::invalid_argument for a request that the model cannot take.
  std::shared_ptr<Job> submit(std::vector<Request> requests);

 private:
  void work();
  bool take(Load load, int& counted, std::vector<Task>& tasks);
  void stop();

  const Model& model_;
  const int threads_;
  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<Task> queue_;
  int running_ = 0;  // Sentences in all the batches.
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace lenbeam
