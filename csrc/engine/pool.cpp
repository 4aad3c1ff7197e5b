#include "engine/pool.h"

#include <numeric>

namespace lenbeam {
namespace {

// A step streams every decoder weight from memory once, whatever its rows. More rows than this gain
// little, and push the activations out of the second-level cache.
constexpr int kBatchRows = 128;
// Keys and values take most of a batch's memory, and are bounded by a share of the model's bytes:
// the larger the weights, the more rows it takes to pay for streaming them. Only very long sources
// may pass that bound, since they would leave so few rows.
constexpr double kShareOfWeights = 0.36, kLeastBytes = 4e6, kMostBytes = 192e6;
// A decoder-only model reads its prompts in passes of their own, so its steps need fewer rows.
constexpr double kMostDecoderOnlyBytes = 144e6;
// That is for two threads. Each further one adds only this share of it, and all divide the sum.
constexpr double kFurtherShare = 0.25;
constexpr int kFewRows = 16, kLongSourceAllowance = 5;
// A batch waits for this much room, so that the encoder gets several sentences at a time.
constexpr int kRefillRows = 24, kRefillShare = 9;
// Urgent work may take so many times as long as the work that it sets aside, and that long at once.
constexpr int kUrgentShare = 3;
constexpr std::chrono::nanoseconds kMostCredit = std::chrono::seconds(2);

// The positions that a batch may keep.
size_t room_for(const Model& model, int threads) {
  const double share = std::min((2 + kFurtherShare * (threads - 2)) / threads, 1.0);
  const double most = model.spec.is_decoder_only() ? kMostDecoderOnlyBytes : kMostBytes;
  const double bytes = share * std::min(kShareOfWeights * model.bytes, most);
  return std::max(bytes, kLeastBytes) / std::max<size_t>(model.position_bytes(), 1);
}

// Among how many batches so many sentences like `item` are divided. No cache holds a decoder-only
// model, so with few rows a step only waits for memory. Then one team reads the weights once, where
// each further batch would read them again.
int batches_for(const Pool::Client& client, const JobItem& item, int sentences) {
  if (!client.model.spec.is_decoder_only()) return client.threads;
  Load one{client.model};
  one.add(item);
  const int teams = ceil_div(client.threads, kLargestTeam);
  return std::clamp<int64_t>(int64_t(sentences) * one.rows / kFewRows, teams, client.threads);
}

}  // namespace

std::shared_ptr<Job> Pool::submit(Client& client, std::vector<Request> requests,
                                  const Predictor* predictor, bool urgent) {
  for (const Request& request : requests) check(request, client.model, predictor);
  const auto job = std::make_shared<Job>(std::move(requests), predictor);
  if (job->over()) return job;
  std::unique_lock lock(mutex_);
  if (!client.is_active()) assign_workers(client, lock);
  client.queues[urgent].add(job);
  announce();
  return job;
}

void Pool::leave(Client& client) {
  std::unique_lock lock(mutex_);
  client.leaving = true;
  for (Queue& queue : client.queues)
    for (; queue.size(); queue.pop()) queue.peek().job->cancel();
  announce();
  left_.wait(lock, [&] { return !client.batches; });
  clients_.erase(std::remove(clients_.begin(), clients_.end(), &client), clients_.end());
}

std::pair<int64_t, int64_t> Pool::total(Stage stage) {
  std::lock_guard lock(mutex_);
  std::pair<int64_t, int64_t> sums;
  for (const Member& member : members_) {
    sums.first += member.clock.nanoseconds[stage];
    sums.second += member.clock.multiply_adds[stage];
  }
  return sums;
}

void Pool::announce() {
  ++changes_;
  changed_.notify_all();
}

// Those that the fewest active clients have. A worker's thread starts when it is first assigned.
void Pool::assign_workers(Client& client, std::unique_lock<std::mutex>& lock) {
  std::vector<size_t> order(std::max(client.cores, client.threads)), users(order.size());
  std::iota(order.begin(), order.end(), 0);
  for (const Client* other : clients_)
    for (size_t worker : order) users[worker] += other->is_active() && other->may_use(worker);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return users[a] < users[b]; });
  order.resize(client.threads);
  const size_t before = members_.size(), needed = *std::max_element(order.begin(), order.end()) + 1;
  try {
    while (members_.size() < needed) {
      Member& member = members_.emplace_back();
      member.index = members_.size() - 1;
      member.between_layers = [this, &member] { give_way(member); };
      member.thread = std::thread([this, &member] { work(member); });
    }
  } catch (...) {
    stop_from(before, std::move(lock));
    throw;
  }
  if (client.workers.empty()) clients_.push_back(&client);
  client.workers.assign(needed, false);
  for (size_t worker : order) client.workers[worker] = true;
}

void Pool::stop_from(size_t first, std::unique_lock<std::mutex> lock) {
  std::list<Member> stopped;
  stopped.splice(stopped.end(), members_, std::next(members_.begin(), first), members_.end());
  for (Member& member : stopped) member.stopping = true;
  announce();
  lock.unlock();
  for (Member& member : stopped)
    if (member.thread.joinable()) member.thread.join();
}

void Pool::work(Member& member) {
  for (;;) {
    const uint64_t seen = changes_;
    member.clock.start();
    const bool had_urgent = take_turn(member, true);
    if (take_turn(member, false) || had_urgent) continue;
    std::unique_lock lock(mutex_);
    member.team.busy = false;
    while (!member.stopping && changes_ == seen) {
      if (Team* team = team_to_help(member)) {
        ++team->helpers;
        lock.unlock();
        team->help(member.scratch, [&] { return changes_ != seen; });
        lock.lock();
        --team->helpers;
      } else {
        changed_.wait(lock);
      }
    }
    if (member.stopping) return;
  }
}

// A step of each of the worker's urgent batches, or of each other one. False if all are empty.
bool Pool::take_turn(Member& member, bool urgent) {
  bool worked = false;
  try {
    refill(member, urgent);
  } catch (const std::bad_alloc&) {
    worked = true;  // The queues are as they were, and it must look again.
  }
  member.in_urgent = urgent;
  for (Held& held : member.held[urgent]) {
    if (!held.counted) continue;
    worked = true;
    try {
      if (!held.batch) held.batch.emplace(held.client->model, member);
      held.batch->admit(held.items);
      held.batch->step();
      member.clock.lap(kRest);
    } catch (const std::bad_alloc&) {
      for (const JobItem& item : held.items) item.finish({Failure::kOutOfMemory});
      if (held.batch) held.batch->fail(Failure::kOutOfMemory);
      held.batch.reset();
    }
    held.items.clear();
  }
  member.in_urgent = false;
  if (urgent) member.has_urgent = worked;
  return worked;
}

// The credit keeps a stream of urgent jobs from holding the others up for good.
void Pool::give_way(Member& member) {
  if (member.in_urgent || (!member.has_urgent && member.seen == changes_)) return;
  const Clock::time_point start = Clock::now();
  const Clock::duration earned = std::min<Clock::duration>(start - member.resumed, kMostCredit);
  member.credit = std::min<Clock::duration>(member.credit + kUrgentShare * earned, kMostCredit);
  while (Clock::now() - start < member.credit && take_turn(member, true)) continue;
  member.resumed = Clock::now();
  member.credit -= member.resumed - start;
}

void Pool::refill(Member& member, bool urgent) {
  std::lock_guard lock(mutex_);
  if (member.stopping) return;
  if (urgent) member.seen = changes_;
  std::list<Held>& own = member.held[urgent];
  const auto drop = [&](std::list<Held>& batches, auto is_unwanted) {
    batches.remove_if([&](Held& held) {
      if (!is_unwanted(held)) return false;
      if (held.batch) held.batch->fail(Failure::kCancelled);
      held.batch.reset();
      --held.client->batches;
      left_.notify_all();
      return true;
    });
  };
  drop(own, [](const Held& held) { return held.client->leaving; });
  for (Held& held : own) take(held, urgent);
  for (Client* client : clients_) {
    const auto is_its = [&](const Held& held) { return held.client == client; };
    if (!client->queues[urgent].size() || !client->may_use(member.index) ||
        std::any_of(own.begin(), own.end(), is_its))
      continue;
    // An empty batch keeps its memory for the next call, but not beside another client's.
    for (std::list<Held>& batches : member.held)
      drop(batches, [&](const Held& held) { return !held.counted && !is_its(held); });
    Held& held = own.emplace_back();
    ++client->batches;
    held.client = client;
    held.worker = member.index;
    take(held, urgent);
  }
  for (const Held& held : own)
    if (held.counted && !member.team.busy.exchange(true)) changed_.notify_all();  // For helpers.
}

// Moves items from the client's queue, as far as the batch has room.
void Pool::take(Held& held, bool urgent) {
  Client& client = *held.client;
  Queue& queue = client.queues[urgent];
  Load load = held.batch ? held.batch->load() : Load{client.model};
  client.running[urgent] += load.sentences - std::exchange(held.counted, load.sentences);
  const size_t room = room_for(client.model, client.threads);
  const auto fits = [&](int rows, size_t positions) {
    return rows <= kBatchRows && positions <= room * (rows > kFewRows ? 1 : kLongSourceAllowance);
  };
  if (!queue.size() || !client.may_use(held.worker) ||
      (load.rows > kFewRows &&
       !fits(load.rows + kRefillRows, load.positions + room / kRefillShare)))
    return;
  // No more than an equal share, so that a few sentences still use every core.
  const int sentences = client.running[urgent] + queue.size();
  const int share = ceil_div(sentences, batches_for(client, queue.peek(), sentences));
  for (; queue.size() && load.sentences < share; queue.pop()) {
    const JobItem& item = queue.peek();
    if (item.job->over()) continue;
    load.add(item);
    if (load.sentences > 1 && !fits(load.rows, load.positions)) break;
    held.items.push_back(item);
    ++client.running[urgent];
    ++held.counted;
  }
}

// The smallest that has room, and is busy for a client that this worker may serve. Or null.
Team* Pool::team_to_help(const Member& member) {
  Team* smallest = nullptr;
  for (Member& other : members_)
    for (const std::list<Held>& batches : other.held)
      for (const Held& held : batches) {
        const int helpers = other.team.helpers;
        // A window of audio has work for every core.
        const bool has_room = held.client->model.convolutions || 1 + helpers < kLargestTeam;
        if (held.counted && held.client->may_use(member.index) && has_room &&
            (!smallest || helpers < smallest->helpers))
          smallest = &other.team;
      }
  return smallest;
}

}  // namespace lenbeam
