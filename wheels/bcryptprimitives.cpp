// Rust's standard library takes random bytes from this Windows library, which Wine 8 lacks.
extern "C" unsigned char SystemFunction036(void* bytes, unsigned long count);  // RtlGenRandom

extern "C" __declspec(dllexport) int ProcessPrng(void* bytes, unsigned long long count) {
  return SystemFunction036(bytes, count);
}
