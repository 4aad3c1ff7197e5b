// The threads that run every model of a process. Each keeps its own batches full from the clients'
// queues, so busy workers share nothing but those and the weights. One with nothing to do joins the
// team of another.
//
// An urgent job has a queue and batches of its own. A step of a full batch takes many times as long
// as that of a lone sentence, so a worker sets its other batches aside, between two layers.
#pragma once

#include <list>
#include <thread>

#include "engine/batch.h"
#include "engine/queue.h"

namespace lenbeam {

class Pool {
 public:
  // A model, and its share of the workers.
  struct Client {
    const Model& model;
    const int threads;
    const int cores;  // Clients that are active at once get different workers, up to so many.
    // The rest is the pool's.
    Queue queues[2] = {};  // [whether urgent]
    int running[2] = {};   // Sentences in batches.
    int batches = 0;
    bool leaving = false;
    std::vector<bool> workers = {};  // Whether each may serve it.

    bool may_use(size_t worker) const { return worker < workers.size() && workers[worker]; }
    bool is_active() const { return running[0] + running[1] + queues[0].size() + queues[1].size(); }
  };

  // Every client must have left.
  ~Pool() { stop_from(0, std::unique_lock(mutex_)); }

  // From any thread. Throws std::invalid_argument for a request that the model cannot take, and
  // std::system_error if the threads cannot start.
  std::shared_ptr<Job> submit(Client& client, std::vector<Request> requests,
                              const Predictor* predictor, bool urgent);
  // Cancels its jobs, and returns once no worker touches its model.
  void leave(Client& client);

  // The nanoseconds and the multiply-adds of all workers so far.
  std::pair<int64_t, int64_t> total(Stage stage);

 private:
  using Clock = std::chrono::steady_clock;

  // A worker's batch for one client.
  struct Held {
    Client* client;
    size_t worker;
    int counted = 0;                  // Its part of the client's `running`.
    std::vector<JobItem> items = {};  // To be admitted.
    std::optional<Batch> batch = {};
  };
  struct Member : Worker {
    size_t index;
    std::list<Held> held[2];  // [whether urgent]
    bool in_urgent = false, has_urgent = false, stopping = false;
    uint64_t seen = 0;  // The `changes_` at its last look at the urgent queues.
    Clock::duration credit = {};
    Clock::time_point resumed;
    std::thread thread;
  };

  void assign_workers(Client& client, std::unique_lock<std::mutex>& lock);
  void stop_from(size_t first, std::unique_lock<std::mutex> lock);
  void work(Member& member);
  bool take_turn(Member& member, bool urgent);
  void give_way(Member& member);
  void refill(Member& member, bool urgent);
  void take(Held& held, bool urgent);
  Team* team_to_help(const Member& member);
  void announce();

  std::mutex mutex_;
  std::condition_variable changed_, left_;
  std::atomic<uint64_t> changes_ = 0;  // Counts new jobs, and clients and workers that must go.
  std::vector<Client*> clients_;
  std::list<Member> members_;
};

}  // namespace lenbeam
