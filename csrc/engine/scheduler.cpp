#include "engine/scheduler.h"

#include <optional>
#include <stdexcept>

namespace lenbeam {
namespace {

// A step streams every decoder weight from memory once, whatever its rows. More rows than this gain
// little, and push the activations out of the second-level cache.
constexpr int kBatchRows = 128;
// A batch waits for this much room, so that the encoder gets several sentences at a time.
constexpr int kRefillRows = 24;
// Bounds the memory that encoded sources take.
constexpr int kBatchSourceTokens = 4096;

void check(const Request& request, const Model& model) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
  };
  const size_t cap = request.scale.size();
  require(request.beam >= 1 && request.beam <= kMaxBeam, "the beam is out of range");
  require(cap >= 1 && cap <= size_t(model.spec.max_target), "the length cap is out of range");
  require(request.eos_bonus.size() == cap && request.offset.size() == cap,
          "the policy's tables differ in length");
  require(!request.source.empty() && request.source.size() <= size_t(model.spec.max_source),
          "the source's length is out of range");
  require(!request.length_weight || request.target_length || model.length_head || model.predictor,
          "the policy needs a length, and the model has no head");
  const auto require_known = [&](const std::vector<int>& tokens, const Stack& stack) {
    for (int token : tokens)
      require(token >= 0 && token < stack.embedding->count, "a token lies outside the vocabulary");
  };
  require_known(request.source, model.encoder);
  for (const auto& tokens : {request.banned, request.forced, {request.start}})
    require_known(tokens, model.decoder);
  const size_t widths = request.budget.widths.size();
  require(!widths || widths == size_t(model.vocabulary->outputs), "the widths are out of range");
  const Rules& rules = request.rules;
  for (const std::vector<int>& tokens : rules.banned_sequences) {
    require(!tokens.empty(), "a banned sequence's length is out of range");
    require_known(tokens, model.decoder);
  }
  require(rules.no_repeat_ngram >= 0 && rules.finishers >= 0 && rules.finishers <= kMaxBeam,
          "a rule is out of range");
  require(!(rules.follows || rules.attends) || (request.beam == 1 && request.forced.size() == cap),
          "following needs a beam of 1, and a forced token for each step");
  const Draws& draws = request.draws;
  require(draws.uniforms.empty() || (request.beam == 1 && draws.uniforms.size() == cap &&
                                     draws.temperature > 0 && draws.top_k >= 0 && draws.top_p > 0),
          "the draws are out of range");
}

}  // namespace

Scheduler::Scheduler(const Model& model, int threads) : model_(model), threads_(threads) {
  if (threads < 1) throw std::invalid_argument("a scheduler needs a thread");
  try {
    for (int i = 0; i < threads; ++i) workers_.emplace_back([this] { work(); });
  } catch (...) {
    stop();
    throw;
  }
}

std::shared_ptr<Job> Scheduler::submit(std::vector<Request> requests) {
  for (const Request& request : requests) check(request, model_);
  const auto job = std::make_shared<Job>(std::move(requests));
  std::vector<Task> tasks;
  for (size_t index = 0; index < job->requests.size(); ++index) tasks.push_back({job, index});
  // Longest first: the short ones then fill the batches while the long ones end.
  std::stable_sort(tasks.begin(), tasks.end(), [](const Task& a, const Task& b) {
    return a.request().source.size() > b.request().source.size();
  });
  std::lock_guard lock(mutex_);
  queue_.insert(queue_.end(), tasks.begin(), tasks.end());
  queued_.notify_all();
  return job;
}

void Scheduler::work() {
  std::optional<Batch> batch;
  int counted = 0;
  for (;;) {
    std::vector<Task> tasks;
    try {
      if (!take(batch ? batch->load() : Load{}, counted, tasks)) break;
      if (!batch) batch.emplace(model_);
      batch->admit(tasks);
      batch->step();
    } catch (const std::bad_alloc&) {
      for (const Task& task : tasks) task.finish({{}, Failure::kOutOfMemory});
      if (batch) batch->fail(Failure::kOutOfMemory);
      batch.reset();
    }
  }
  if (batch) batch->fail(Failure::kCancelled);
}

// Moves tasks from the queue for a worker with `load`, and waits for some if it has nothing to do.
// `counted` is the worker's part of `running_`. Returns false when it is time to stop.
bool Scheduler::take(Load load, int& counted, std::vector<Task>& tasks) {
  std::unique_lock lock(mutex_);
  running_ += load.sentences - counted;
  counted = load.sentences;
  queued_.wait(lock, [&] { return stopping_ || load.sentences || !queue_.empty(); });
  if (stopping_) return false;
  if (load.rows > kBatchRows - kRefillRows) return true;

  // No more than an equal share, so that a few sentences still use every core.
  const int share = ceil_div<size_t>(running_ + queue_.size(), threads_);
  for (; !queue_.empty() && load.sentences < share; queue_.pop_front()) {
    if (queue_.front().job->over()) continue;
    load.add(queue_.front().request());
    if (load.sentences > 1 && (load.rows > kBatchRows || load.source_tokens > kBatchSourceTokens))
      break;
    tasks.push_back(queue_.front());
    ++running_;
    ++counted;
  }
  return true;
}

void Scheduler::stop() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
    for (const Task& task : queue_) task.job->cancel();
    queued_.notify_all();
  }
  for (std::thread& worker : workers_) worker.join();
}

}  // namespace lenbeam
