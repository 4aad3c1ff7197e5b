// Lets idle threads share one worker's step, so that a lone sentence uses every core.
//
// The leader cuts a piece of work into parts, and whoever is there claims them one by one. So it
// never waits for a helper to arrive, only for a part that has been claimed. Helpers spin: a step
// has dozens of pieces of some microseconds each, and waking a thread takes longer than one.
#pragma once

#include <atomic>
#include <climits>
#include <thread>
#include <utility>

#include "cpu/kernels.h"

namespace lenbeam {

// Past this, the parts of a step or of a sentence's encoding are too small to hand out.
constexpr int kLargestTeam = 8;

class alignas(kCacheLine) Team {
 public:
  // The pool sets these.
  std::atomic<bool> busy = false;
  std::atomic<int> helpers = 0;

  // The leader lifts this for work that has large parts for everyone.
  int largest = kLargestTeam;

  // It may change at any time. No result may depend on it.
  int size() const { return std::min(1 + helpers.load(std::memory_order_relaxed), largest); }

  // Calls work(first, end, scratch) on ranges that make up 0 to `count`. For the leader.
  template <class Work>
  void share(int count, Scratch& scratch, const Work& work) {
    const int parts = std::min(count, size());
    if (parts <= 1) return work(0, count, scratch);
    const auto one_part = [&](int part, Scratch& own) {
      work(int64_t(count) * part / parts, int64_t(count) * (part + 1) / parts, own);
    };
    work_ = &one_part;
    call_ = [](const void* work, int part, Scratch& own) {
      (*static_cast<decltype(&one_part)>(work))(part, own);
    };
    unfinished_.store(parts, std::memory_order_relaxed);
    unclaimed_.store(parts, std::memory_order_release);
    while (do_a_part(scratch)) continue;
    for (int spins = 0; unfinished_.load(std::memory_order_acquire);) idle(spins);
    if (out_of_memory_) {
      out_of_memory_ = false;
      throw std::bad_alloc();
    }
  }

  // Works until the leader has nothing left, or `called_away`.
  template <class Condition>
  void help(Scratch& scratch, Condition called_away) {
    for (int spins = 0; busy && !called_away();)
      if (do_a_part(scratch))
        spins = 0;
      else
        idle(spins);
  }

 private:
  bool do_a_part(Scratch& scratch) {
    int left = unclaimed_.load(std::memory_order_relaxed);
    do {
      if (!left) return false;
    } while (!unclaimed_.compare_exchange_weak(left, left - 1, std::memory_order_acquire));
    try {
      call_(work_, left - 1, scratch);
    } catch (const std::bad_alloc&) {
      out_of_memory_ = true;
    }
    unfinished_.fetch_sub(1, std::memory_order_release);
    return true;
  }

  // Soon it gives way, in case there are more threads than cores.
  static void idle(int& spins) {
    if (spins == kSpins) return std::this_thread::yield();
    ++spins;
    spin_hint();
  }

  static constexpr int kSpins = 500;
  alignas(kCacheLine) std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<bool> out_of_memory_ = false;
  const void* work_ = nullptr;
  void (*call_)(const void* work, int part, Scratch& scratch) = nullptr;
};

// While it lives, the leader shares its work among all helpers, however many.
class WholeTeam {
 public:
  explicit WholeTeam(Team& team) : team_(team), before_(std::exchange(team.largest, INT_MAX)) {}
  WholeTeam(const WholeTeam&) = delete;
  ~WholeTeam() { team_.largest = before_; }

 private:
  Team& team_;
  const int before_;
};

}  // namespace lenbeam
