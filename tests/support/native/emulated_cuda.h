// Enough of CUDA to run the kernels of csrc/cuda on a CPU, with a fibre for each thread.
//
// Each warp runs as far as it can before the next starts, so a missing __syncthreads gives a wrong
// result, and one that not all threads reach gives an error. It proves nothing about speed.
#pragma once

#include <ucontext.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __expf expf

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};
inline dim3 threadIdx, blockIdx;

inline unsigned __float_as_uint(float value) {
  unsigned bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

using __half = _Float16;

struct __nv_bfloat16 {
  __nv_bfloat16() = default;
  explicit __nv_bfloat16(float value) {
    const unsigned wide = __float_as_uint(value);
    bits = std::isnan(value) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    const unsigned wide = unsigned(bits) << 16;
    float value;
    std::memcpy(&value, &wide, sizeof value);
    return value;
  }
  uint16_t bits;
};

namespace emulated {

constexpr int kWarp = 32;

struct Barrier {
  int waiting = 0, generation = 0;
};

struct Thread {
  ucontext_t context;
  std::vector<char> stack = std::vector<char>(32 << 10);
  const Barrier* barrier;  // It waits until this has left `generation`.
  int generation;
  bool done;
  int shuffles;
  uint64_t offered[2];  // In turn, so that a shuffle needs one barrier.

  bool can_run() const { return !done && (!barrier || barrier->generation != generation); }
};

inline std::vector<Thread> threads;
inline std::vector<Barrier> barriers;  // Each warp's, and then the block's.
inline ucontext_t scheduler;
inline std::function<void()> kernel;

inline void wait(Barrier& barrier, int count) {
  Thread& self = threads[threadIdx.x];
  self.barrier = &barrier;
  self.generation = barrier.generation;
  if (++barrier.waiting == count) barrier = {0, barrier.generation + 1};
  swapcontext(&self.context, &scheduler);
  self.barrier = nullptr;
}

// Whether any of its threads could run.
inline bool run_warp(int warp) {
  bool ran = false;
  for (threadIdx.x = warp * kWarp; threadIdx.x < unsigned(warp + 1) * kWarp; ++threadIdx.x) {
    if (!threads[threadIdx.x].can_run()) continue;
    swapcontext(&scheduler, &threads[threadIdx.x].context);
    ran = true;
  }
  return ran;
}

inline void run_block() {
  const int warps = threads.size() / kWarp;
  barriers.assign(warps + 1, {});
  for (Thread& thread : threads) {
    thread.barrier = nullptr, thread.done = false, thread.shuffles = 0;
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    thread.context.uc_link = &scheduler;
    makecontext(&thread.context, [] { kernel(), threads[threadIdx.x].done = true; }, 0);
  }
  for (bool ran = true; ran;) {
    ran = false;
    for (int warp = 0; warp < warps; ++warp)
      while (run_warp(warp)) ran = true;
  }
  for (const Thread& thread : threads)
    if (!thread.done) throw std::runtime_error("a barrier was not reached by all its threads");
}

}  // namespace emulated

inline void __syncthreads() { emulated::wait(emulated::barriers.back(), emulated::threads.size()); }

template <class T>
T __shfl_xor_sync(unsigned, T value, int lanes) {
  using namespace emulated;
  const int turn = threads[threadIdx.x].shuffles++ % 2;
  std::memcpy(&threads[threadIdx.x].offered[turn], &value, sizeof value);
  wait(barriers[threadIdx.x / kWarp], kWarp);
  std::memcpy(&value, &threads[threadIdx.x ^ lanes].offered[turn], sizeof value);
  return value;
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), dim3 blocks, int threads, void*, Arguments... arguments) {
  emulated::kernel = [&] { kernel(arguments...); };
  emulated::threads.resize(threads);
  for (blockIdx.z = 0; blockIdx.z < blocks.z; ++blockIdx.z)
    for (blockIdx.y = 0; blockIdx.y < blocks.y; ++blockIdx.y)
      for (blockIdx.x = 0; blockIdx.x < blocks.x; ++blockIdx.x) emulated::run_block();
}

template <class Kernel>
bool can_launch(Kernel*) {
  return true;
}
