// All that the engine asks of the operating system and of the CPU, beyond standard C++.
#pragma once

#include <cstddef>

namespace lenbeam {

constexpr int kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;

// What this CPU runs, where the operating system also saves the registers that it takes.
struct CpuFeatures {
  bool avx2, avx_vnni, avx512, avx512_vnni;  // Each with all that its file in isa/ asks for.
  bool dot_product, i8mm;
};
CpuFeatures cpu_features();

// Starts on a cache line, and lies in huge pages where it is large and the system has them.
void* allocate_aligned(size_t bytes);
void free_aligned(void* data);

// Hands freed memory back, where the allocator would otherwise keep it.
void trim_heap();

// The whole pages in this part of a mapped file stop counting as the process's memory, until they
// are read again. It would wipe any other kind of memory.
void drop_mapped_pages(const void* data, size_t bytes);

// A forked child has another.
int process_id();

// For a loop that waits: it leaves the core's resources to its other thread.
inline void spin_hint() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace lenbeam
