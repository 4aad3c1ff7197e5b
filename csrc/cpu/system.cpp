#include "cpu/system.h"

#include <cstdint>
#include <cstdlib>
#include <new>

#ifdef _WIN32
#include <process.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif
#if defined(_WIN32) || defined(__GLIBC__)
#include <malloc.h>
#endif

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace lenbeam {

#if defined(__x86_64__)
// Not __builtin_cpu_supports: it needs a table that not every compiler's runtime has.
CpuFeatures cpu_features() {
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  constexpr unsigned kSavesYmm = 0x06, kSavesZmm = 0xe6;  // Bits of the register XCR0.
  constexpr unsigned kAvxVnni = 1 << 4;
  CpuFeatures found = {};
  unsigned eax, ebx, ecx, edx, saved;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
      !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
    return found;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  found.avx2 = has(saved, kSavesYmm) && has(ebx, bit_AVX2);
  found.avx512 = found.avx2 && has(saved, kSavesZmm) && has(ebx, bit_AVX512F | bit_AVX512BW);
  found.avx512_vnni = found.avx512 && has(ecx, bit_AVX512VNNI);
  const bool has_next_leaf = eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  found.avx_vnni = found.avx2 && has_next_leaf && has(eax, kAvxVnni);
  return found;
}
#else
CpuFeatures cpu_features() {
  CpuFeatures found = {};
#if defined(__aarch64__) && defined(__APPLE__)
  int i8mm = 0;
  size_t size = sizeof i8mm;
  found.dot_product = true;  // From the M1 on.
  found.i8mm = !sysctlbyname("hw.optional.arm.FEAT_I8MM", &i8mm, &size, nullptr, 0) && i8mm;
#elif defined(__aarch64__) && defined(__linux__)
  constexpr unsigned long kI8mm = 1 << 13;  // HWCAP2_I8MM, which glibc 2.28's headers lack.
  found.dot_product = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
  found.i8mm = found.dot_product && (getauxval(AT_HWCAP2) & kI8mm);
#endif
  return found;
}
#endif

#ifdef _WIN32
void* allocate_aligned(size_t bytes) {
  if (void* data = _aligned_malloc(bytes, kCacheLine)) return data;
  throw std::bad_alloc();
}

void free_aligned(void* data) { _aligned_free(data); }
void drop_mapped_pages(const void*, size_t) {}
int process_id() { return _getpid(); }
#else
void* allocate_aligned(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* data;
  if (posix_memalign(&data, huge ? kHugePage : kCacheLine, bytes)) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

void free_aligned(void* data) { std::free(data); }

void drop_mapped_pages(const void* data, size_t bytes) {
  const uintptr_t page = sysconf(_SC_PAGESIZE), start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = (start + page - 1) / page * page, end = (start + bytes) / page * page;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

int process_id() { return getpid(); }
#endif

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace lenbeam
