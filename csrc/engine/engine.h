// A model and the threads that run it. The threads start on first use, and again after a fork.
#pragma once

#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "engine/scheduler.h"

namespace lenbeam {

class Engine {
 public:
  Engine(const Kernels& kernels, const Spec& spec, Precision precision, Weights weights,
         int threads)
      : model_(kernels, spec, precision, std::move(weights)), threads_(threads) {
#ifdef __GLIBC__
    // Packing and parsing leave tens of free megabytes in a heap that the workers do not use.
    malloc_trim(0);
#endif
  }
  ~Engine() { forget_inherited_scheduler(); }

  // One thread at a time, which Python's GIL sees to. A lock here could be inherited locked.
  std::shared_ptr<Job> submit(std::vector<Request> requests) {
    forget_inherited_scheduler();
    if (!scheduler_) {
      scheduler_ = std::make_unique<Scheduler>(model_, threads_);
      owner_ = getpid();
    }
    return scheduler_->submit(std::move(requests));
  }

  // Null until the first request.
  const Scheduler* scheduler() const { return scheduler_.get(); }

 private:
  // A forked child has the parent's scheduler but not its threads, and its locks in any state. It
  // can be neither used nor destroyed.
  void forget_inherited_scheduler() {
    if (owner_ != getpid()) static_cast<void>(scheduler_.release());
  }

  const Model model_;
  const int threads_;
  std::unique_ptr<Scheduler> scheduler_;
  pid_t owner_ = 0;
};

}  // namespace lenbeam
