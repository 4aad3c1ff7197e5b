// lenbeam._cuda. Only lenbeam/backends/torch/fused/cuda.py calls it, and checks the tensors.
#include "cuda/kernels.h"
#include "python/slot_arguments.h"

namespace py = pybind11;
using namespace lenbeam;

namespace {

template <class T = void>
T* at(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  module.def("usable", &cuda::usable);
  module.def("search_step",
             [](const py::dict& step, int element, uintptr_t candidates, uintptr_t stream) {
               cuda::search_step(to_slot_step(step), cuda::Element(element),
                                 at<Candidate>(candidates), at(stream));
             });
  module.def("conv_pool", [](uintptr_t x, uintptr_t sizes, uintptr_t filters, uintptr_t bias,
                             uintptr_t pooled, int sentences, int positions, int width,
                             int channels, int element, uintptr_t stream) {
    cuda::conv_pool({at(x), at<int64_t>(sizes), at(filters), at<float>(bias), at(pooled), sentences,
                     positions, width, channels},
                    cuda::Element(element), at(stream));
  });
}
