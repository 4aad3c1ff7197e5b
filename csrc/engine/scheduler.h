// One queue of sentences, and a worker for each core that keeps its own batch full from it.
// Busy workers share nothing but the queue and the weights. One with nothing to do joins the team
// of another.
#pragma once

#include <thread>

#include "engine/batch.h"
#include "engine/queue.h"

namespace lenbeam {

class Scheduler {
 public:
  Scheduler(const Model& model, int threads);
  // Cancels what is unfinished.
  ~Scheduler() { stop(); }

  // From any thread. Throws std::invalid_argument for a request that the model cannot take.
  std::shared_ptr<Job> submit(std::vector<Request> requests);

  const std::vector<Worker>& workers() const { return workers_; }

 private:
  void work(Worker& worker);
  bool take(Worker& worker, Load load, int& counted, std::vector<Task>& tasks);
  Team* team_to_help();
  void stop();

  const Model& model_;
  std::vector<Worker> workers_;
  std::mutex mutex_;
  std::condition_variable queued_;
  Queue queue_;
  int running_ = 0;  // Sentences in all the batches.
  bool stopping_ = false;
  std::atomic<bool> wanted_ = false;  // Whether helpers must come back: for the queue, or to stop.
  std::vector<std::thread> threads_;
};

}  // namespace lenbeam
