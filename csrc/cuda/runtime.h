// All that the kernels ask of the CUDA runtime. The tests put an emulation in its place.
#pragma once

#include <stdexcept>

#include "cuda/kernels.h"

#ifdef LENBEAM_EMULATE_CUDA
#include "emulated_cuda.h"
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

template <class... Arguments>
void launch(void (*kernel)(Arguments...), dim3 blocks, int threads, void* stream,
            Arguments... arguments) {
  // clang-format off
  kernel<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(arguments...);
  // clang-format on
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <class Kernel>
bool can_launch(Kernel* kernel) {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, kernel);
  return cudaGetLastError() == cudaSuccess;
}
#endif

namespace lenbeam::cuda {

// Calls `run` with a value of the element's type.
template <class Run>
void with_type(Element element, Run run) {
  if (element == Element::kFloat32) run(float{});
  if (element == Element::kFloat16) run(__half{});
  if (element == Element::kBfloat16) run(__nv_bfloat16{});
}

}  // namespace lenbeam::cuda
