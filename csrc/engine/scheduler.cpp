#include "engine/scheduler.h"

#include <optional>
#include <stdexcept>

namespace lenbeam {
namespace {

// A step streams every decoder weight from memory once, whatever its rows. More rows than this gain
// little, and push the activations out of the second-level cache.
constexpr int kBatchRows = 128;
// Keys and values take most of a batch's memory. Only very long sources may pass the usual bound,
// since they would leave so few rows.
constexpr int kUsualPositions = 3456, kFewRows = 16, kMostPositions = 16384;
// A batch waits for this much room, so that the encoder gets several sentences at a time.
constexpr int kRefillRows = 24, kRefillPositions = 384;
// Past this, a layer's parts are too small to be worth handing out.
constexpr int kLargestTeam = 8;

bool is_too_large(Load load) {
  return load.rows > kBatchRows ||
         load.positions > (load.rows > kFewRows ? kUsualPositions : kMostPositions);
}

}  // namespace

Scheduler::Scheduler(const Model& model, int threads)
    : model_(model), workers_(std::max(threads, 0)) {
  if (threads < 1) throw std::invalid_argument("a scheduler needs a thread");
  try {
    for (Worker& worker : workers_) threads_.emplace_back([this, &worker] { work(worker); });
  } catch (...) {
    stop();
    throw;
  }
}

std::shared_ptr<Job> Scheduler::submit(std::vector<Request> requests) {
  for (const Request& request : requests) check(request, model_);
  const auto job = std::make_shared<Job>(std::move(requests));
  if (job->over()) return job;
  std::lock_guard lock(mutex_);
  queue_.add(job);
  wanted_ = true;
  queued_.notify_all();
  return job;
}

void Scheduler::work(Worker& worker) {
  std::optional<Batch> batch;
  int counted = 0;
  for (;;) {
    std::vector<Task> tasks;
    try {
      if (!take(worker, batch ? batch->load() : Load{}, counted, tasks)) break;
      worker.clock.start();
      if (!batch) batch.emplace(model_, worker);
      batch->admit(tasks);
      batch->step();
      worker.clock.lap(kRest);
    } catch (const std::bad_alloc&) {
      for (const Task& task : tasks) task.finish({{}, Failure::kOutOfMemory});
      if (batch) batch->fail(Failure::kOutOfMemory);
      batch.reset();
    }
  }
  if (batch) batch->fail(Failure::kCancelled);
}

// Moves tasks from the queue for a worker with `load`. With nothing to do, it first helps others or
// waits. `counted` is the worker's part of `running_`. Returns false when it is time to stop.
bool Scheduler::take(Worker& worker, Load load, int& counted, std::vector<Task>& tasks) {
  std::unique_lock lock(mutex_);
  running_ += load.sentences - counted;
  counted = load.sentences;
  while (!stopping_ && !load.sentences && !queue_.size()) {
    worker.team.busy = false;
    if (Team* team = team_to_help()) {
      ++team->helpers;
      lock.unlock();
      team->help(worker.scratch, wanted_);
      lock.lock();
      --team->helpers;
    } else {
      queued_.wait(lock);
    }
  }
  if (stopping_) return false;
  worker.team.busy = true;
  if (load.rows > kFewRows &&
      is_too_large({0, load.rows + kRefillRows, load.positions + kRefillPositions}))
    return true;

  // No more than an equal share, so that a few sentences still use every core.
  const int share = ceil_div(running_ + queue_.size(), workers_.size());
  for (; queue_.size() && load.sentences < share; queue_.pop()) {
    const Task& task = queue_.peek();
    if (task.job->over()) continue;
    load.add(task.request());
    if (load.sentences > 1 && is_too_large(load)) break;
    tasks.push_back(task);
    ++running_;
    ++counted;
  }
  wanted_ = queue_.size() > 0;
  return true;
}

// The smallest that is busy and has room, or null.
Team* Scheduler::team_to_help() {
  Team* smallest = nullptr;
  for (Worker& other : workers_)
    if (other.team.busy && other.team.size() < (smallest ? smallest->size() : kLargestTeam))
      smallest = &other.team;
  return smallest;
}

void Scheduler::stop() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
    wanted_ = true;
    for (; queue_.size(); queue_.pop()) queue_.peek().job->cancel();
    queued_.notify_all();
  }
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace lenbeam
